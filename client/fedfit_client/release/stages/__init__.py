"""A site's side of one stage of a study: a model's sums, a survey of the columns, or a plan's row sets."""
