// A table from a file with one hexadecimal word on each line. A word comes a cycle after `fetch`.
//
// Vivado refuses a variable of more than a million bits, so a larger table is cut into parts that
// lie side by side. Their files are part00_FILE for the lowest bits, part01_FILE, and so on.
module xnor_rom #(
    parameter integer WIDTH = 1,
    parameter integer DEPTH = 2,
    parameter integer IN_BLOCK_RAM = 0,
    parameter FILE = "",
    parameter integer ADDRESS_BITS = DEPTH > 1 ? $clog2(DEPTH) : 1
) (
    input  wire                    clk,
    input  wire                    fetch,
    input  wire [ADDRESS_BITS-1:0] address,
    output reg  [       WIDTH-1:0] word
);
  localparam integer WIDEST = 1000000 / DEPTH;
  localparam integer PARTS = (WIDTH + WIDEST - 1) / WIDEST;

  genvar at;
  generate
    for (at = 0; at < PARTS; at = at + 1) begin : parts
      localparam integer LOWEST = at * WIDEST;
      localparam integer BITS = at < PARTS - 1 ? WIDEST : WIDTH - LOWEST;
      localparam integer DIGITS = 256 * (48 + at / 10) + 48 + at % 10;  // "0" is 48 in ASCII.
      localparam PART_FILE = {"part", DIGITS[15:0], "_", FILE};

      if (IN_BLOCK_RAM != 0) begin : in_block_ram
        (* rom_style = "block" *) reg [BITS-1:0] words[0:DEPTH-1];
        initial
          if (PARTS > 1) $readmemh(PART_FILE, words);
          else if (FILE != "") $readmemh(FILE, words);
        always @(posedge clk) if (fetch) word[LOWEST+:BITS] <= words[address];
      end else begin : in_logic
        (* rom_style = "distributed" *) reg [BITS-1:0] words[0:DEPTH-1];
        initial
          if (PARTS > 1) $readmemh(PART_FILE, words);
          else if (FILE != "") $readmemh(FILE, words);
        always @(posedge clk) if (fetch) word[LOWEST+:BITS] <= words[address];
      end
    end
  endgenerate
endmodule
