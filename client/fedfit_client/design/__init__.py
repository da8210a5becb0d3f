"""From a table and a model to the rows that a study uses, and sums over them."""
