"""The library: a lab, a locked board, and the sequence of a measurement."""
