"""The site's model matrix under the agreed design: its row blocks, wherever the engine holds them."""

import operator
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any

from fedfit_client.design.cohort import Cohort
from fedfit_client.design.engines import Blocks, Engine, FewBlocks
from fedfit_client.design.recipe import Recipe
from fedfit_common.maths.block import join
from fedfit_common.wire import Design

# A sample is a row set too, so even its smallest cell must be expected to hold this many rows.
FEWEST_SAMPLED_IN_A_CELL = 30
SAMPLE_BYTES = 32 * 2**20
SAMPLE_BLOCK_ROWS = 16384


class Matrix:
    def __init__(self, cohort: Cohort, design: Design, engine: Engine) -> None:
        parts = [(part, rows) for part, rows in zip(cohort.table.parts, cohort.part_rows, strict=True) if rows]
        recipe = Recipe(cohort.model, cohort.site, design, parts[0][0])
        self.cohort, self.design, self._row_bytes = cohort, design, recipe.row_bytes
        self.columns, self.place, self.shift, self.width = recipe.columns, recipe.place, recipe.shift, recipe.width
        self.layout = cohort.model.layout(design)
        starts = accumulate((rows for _, rows in parts), initial=0)
        self.blocks = engine.hold(
            [
                (rows * recipe.row_bytes, partial(recipe.blocks, part, start))
                for (part, rows), start in zip(parts, starts, strict=False)
            ]
        )
        self._sample: tuple[int, Blocks] = (1, self.blocks)

    def sample(self, stride: int) -> tuple[int, Blocks]:
        """Every so many rows, near the stride asked for; and the stride taken. The last sample is kept."""
        safe = self.cohort.smallest_cell() // FEWEST_SAMPLED_IN_A_CELL
        fitting = -(-self.cohort.rows * self._row_bytes // SAMPLE_BYTES)
        if (stride := min(max(stride, fitting), safe)) < max(fitting, 2):
            return 1, self.blocks
        if self._sample[0] != stride:
            thin = self.blocks.fold(
                lambda block: [join([block.take(slice(-block.span.start % stride, None, stride))])], operator.add
            )
            each = max(SAMPLE_BLOCK_ROWS // max(len(thin[0].y), 1), 1)
            joined = (join(thin[at : at + each]) for at in range(0, len(thin), each))
            self._sample = stride, FewBlocks([block for block in joined if len(block.y)])
        return self._sample

    def __getstate__(self) -> dict[str, Any]:
        """A worker is sent a statistic's code, which refers to the design but needs none of its rows."""
        light = replace(self.cohort, row_sets=[], cells={}, fold_cells=[], table_people=None)
        return self.__dict__ | {"cohort": light, "blocks": None, "_sample": None}
