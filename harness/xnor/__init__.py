"""The XNOR networks and accelerators of arXiv 2104.02303, which the harness happens to test."""
