"""The accelerator generator: a binary network as Verilog, for Verilator, Yosys and Vivado."""
