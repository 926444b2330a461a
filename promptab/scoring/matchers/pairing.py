"""Pairing the items of two lists so that they earn the most credit."""


def best_pairs(credits: list[list[float]]) -> list[tuple[int, int]]:
    """Return the row and the column of each pair, and none that earns nothing."""
    pairs = [(i, row.index(best)) for i, row in enumerate(credits) if (best := max(row, default=0))]
    # If no two rows want one column, nothing is better, and SciPy need not be imported.
    if len({column for _, column in pairs}) == len(pairs):
        return pairs
    from scipy.optimize import linear_sum_assignment

    rows, columns = linear_sum_assignment(credits, maximize=True)
    return [(i, j) for i, j in zip(rows.tolist(), columns.tolist(), strict=True) if credits[i][j]]
