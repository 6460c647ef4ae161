// The program's variables and constants. Software can write three of the variables, and read none.
(* keep_hierarchy = "yes" *)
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

  number_t variable, constant_q;
  logic is_constant_q;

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

  always_ff @(posedge clk_i) begin
    is_constant_q <= read_i >= Unit;
    if (read_i >= Unit) constant_q <= Constants[{field_i, 3'(read_i)}];
  end

  always_comb begin
    if (is_constant_q) operand_o = constant_q;
    else operand_o = variable;
  end

endmodule
