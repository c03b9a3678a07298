"""The paper's own figures, and its tables with ours beside them."""
