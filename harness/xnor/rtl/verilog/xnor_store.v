// The memory between two stages. With two BANKS, one is written while the other is read.
//
// A pixel arrives in CHUNKS, each a cycle after its `coming`. The word at a pixel's address holds it
// and the SPAN - 1 pixels before it, so that one read gives that much of a kernel's row.
module xnor_store #(
    parameter integer CHUNK_BITS = 1,
    parameter integer CHUNKS = 1,
    parameter integer PIXEL_BITS = 1,
    parameter integer PIXELS = 1,
    parameter integer SPAN = 1,
    parameter integer BANKS = 1,
    // A word is cut into this many, side by side.
    parameter integer MEMORIES = 1,
    parameter integer ADDRESS_BITS = PIXELS > 1 ? $clog2(PIXELS) : 1
) (
    input wire clk,
    input wire reset,

    output wire                  has_room,
    input  wire                  coming,
    input  wire [CHUNK_BITS-1:0] chunk,
    input  wire                  chunk_ends_packet,
    output wire                  filled,

    output wire                       has_image,
    output wire                       image_ends_packet,
    input  wire                       fetch,
    input  wire [   ADDRESS_BITS-1:0] address,
    output reg  [SPAN*PIXEL_BITS-1:0] word,
    input  wire                       emptied
);
  localparam integer MEMORY_WIDTH = SPAN * PIXEL_BITS / MEMORIES;
  localparam integer PLACE_BITS = ADDRESS_BITS + BANKS - 1;

  reg has_chunk, has_pixel, has_word;
  wire at_last_chunk, at_last_pixel;
  wire [CHUNKS*CHUNK_BITS-1:0] chunks;
  wire [SPAN*PIXEL_BITS-1:0] new_word;
  wire [ADDRESS_BITS-1:0] pixel;
  // The last pass over the filters may have more neurons than there are filters left.
  wire unused_padding = &chunks[CHUNKS*CHUNK_BITS-1:PIXEL_BITS-1];

  always @(posedge clk) begin
    has_chunk <= !reset && coming;
    has_pixel <= !reset && has_chunk && at_last_chunk;
    has_word  <= !reset && has_pixel;
  end
  assign filled = has_word && at_last_pixel;

  xnor_every #(.COUNT(CHUNKS)) chunk_count (
      .clk(clk), .reset(reset), .step(has_chunk), .at_last(at_last_chunk));
  xnor_shift #(.WIDTH(CHUNK_BITS), .COUNT(CHUNKS)) gather_pixel (
      .clk(clk), .push(has_chunk), .item(chunk), .items(chunks));
  xnor_shift #(.WIDTH(PIXEL_BITS), .COUNT(SPAN)) gather_word (
      .clk(clk), .push(has_pixel), .item(chunks[PIXEL_BITS-1:0]), .items(new_word));
  xnor_counter #(.COUNT(PIXELS)) pixel_count (
      .clk(clk), .reset(reset), .step(has_word), .index(pixel), .at_last(at_last_pixel));

  reg write_bank, read_bank;
  reg [1:0] is_full, ends_packet;
  assign has_room = !is_full[write_bank];
  assign has_image = is_full[read_bank];
  assign image_ends_packet = ends_packet[read_bank];

  wire [1:0] filling = {2{filled}} & {write_bank, !write_bank};
  wire [1:0] emptying = {2{emptied}} & {read_bank, !read_bank};

  always @(posedge clk) begin
    is_full <= reset ? 2'b00 : is_full & ~emptying | filling;
    ends_packet <= ends_packet & ~filling | {2{chunk_ends_packet}} & filling;
    write_bank <= BANKS > 1 && !reset && write_bank != filled;
    read_bank <= BANKS > 1 && !reset && read_bank != emptied;
  end

  wire [PLACE_BITS-1:0] write_place, read_place;
  genvar at;
  generate
    if (BANKS > 1) begin : two_banks
      assign write_place = {write_bank, pixel};
      assign read_place  = {read_bank, address};
    end else begin : one_bank
      assign write_place = pixel;
      assign read_place  = address;
    end

    for (at = 0; at < MEMORIES; at = at + 1) begin : memories
      reg [MEMORY_WIDTH-1:0] words[0:(1<<PLACE_BITS)-1];
      always @(posedge clk) begin
        if (has_word) words[write_place] <= new_word[at*MEMORY_WIDTH+:MEMORY_WIDTH];
        if (fetch) word[at*MEMORY_WIDTH+:MEMORY_WIDTH] <= words[read_place];
      end
    end
  endgenerate
endmodule
