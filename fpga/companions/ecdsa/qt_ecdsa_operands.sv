// The program's variables and constants. Software can write three of the variables, and read none.
module qt_ecdsa_operands
  import qt_ecdsa_pkg::*;
(
    input logic clk_i,

    input  logic [1:0] field_i,
    input  operand_e   read_i,
    output number_t    operand_o,  // a cycle later

    input logic [7:0] write_words_i,
    input logic [3:0] write_variable_i,
    input number_t    value_i
);

  number_t variable;
  logic [2:0] constant_q;  // zero for a variable

  for (genvar word = 0; word < 8; word++) begin : gen_word
    qt_crypto_ram #(.Width(32), .AddressBits($clog2(Variables))) u_ram (
        .clk_i,
        .write_i        (write_words_i[word]),
        .write_address_i(write_variable_i),
        .write_data_i   (value_i[32*word+:32]),
        .read_i         (1'b1),
        .read_address_i (4'(read_i)),
        .read_data_o    (variable[32*word+:32])
    );
  end

  always_ff @(posedge clk_i) constant_q <= read_i[4] ? 3'(read_i) : '0;

  always_comb begin
    operand_o = variable;
    if (constant_q != '0) begin
      for (int field = 0; field < 4; field++) begin
        for (int n = 1; n < 8; n++) begin
          if ({field_i, constant_q} == {2'(field), 3'(n)}) operand_o = Fields[field].constants[n];
        end
      end
    end
  end

endmodule
