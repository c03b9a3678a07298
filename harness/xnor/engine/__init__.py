"""The XNOR-popcount engine: a binary network computed on packed bits, as hardware does it."""
