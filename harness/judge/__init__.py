"""From readings to verdicts: the table of figures, limits, and the regression check."""
