"""One driver for each kind of design. The flash plan names its class."""
