"""Check the rows of samples. Rows that share an id are one draw from a joint distribution."""

from collections.abc import Iterator

import pandas as pd

from epijax.data.hub.tasks import OUTPUT_ID, ModelTask
from epijax.data.hub.wording import described, in_rows


def sample_problems(rows: pd.DataFrame, task: ModelTask) -> Iterator[str]:
    """A sample may span more task ids than the hub asks, such as all locations, but never fewer."""
    if (terms := task.outputs["sample"].sampling) is None:
        return
    ids = rows[OUTPUT_ID]
    if terms.id_type == "integer" and (wrong := ~ids.str.fullmatch(r"-?\d+")).any():
        yield f"The sample id {ids[wrong].iloc[0]!r} must be a whole number{in_rows(wrong)}."
    if terms.longest_id and (wrong := ids.str.len() > terms.longest_id).any():
        yield f"The sample id {ids[wrong].iloc[0]!r} is over {terms.longest_id} characters{in_rows(wrong)}."

    free = [name for name in task.ids if name not in task.derived]
    counts = rows.groupby(free)[OUTPUT_ID].transform("nunique")
    if (wrong := ~counts.between(terms.least, terms.most)).any():
        expected = f"exactly {terms.most}" if terms.least == terms.most else f"{terms.least} to {terms.most}"
        yield (
            f"There are {counts[wrong].iloc[0]} samples for {described(rows[free][wrong])}; "
            f"the hub takes {expected}{in_rows(wrong)}."
        )

    widest = rows.groupby(OUTPUT_ID)[free].nunique().max()
    compound = free if terms.compound is None else terms.compound
    spanned = [name for name in free if widest[name] > 1 or name not in compound]
    if spanned:
        cells = rows[[OUTPUT_ID, *spanned]].drop_duplicates()
        if (short := cells.groupby(OUTPUT_ID).size() < len(cells[spanned].drop_duplicates())).any():
            yield (
                f"The sample {short.idxmax()!r} does not cover every {' and '.join(spanned)} that others do. "
                "Give the rows of one path one id, and no other path that id."
            )
