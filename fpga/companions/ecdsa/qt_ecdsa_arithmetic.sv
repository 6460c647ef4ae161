// Modular sums, differences and Montgomery products, on one row of multipliers and one accumulator.
//
// The row multiplies a whole number by a digit. A product alternates between the left operand times
// a digit of the right, and the modulus times the digit that clears the accumulator's lowest. A sum
// multiplies each term by one. Every result is below twice the modulus before its last subtraction,
// which is always done, so an operation's length depends on nothing but its kind.
(* keep_hierarchy = "yes" *)
module qt_ecdsa_arithmetic
  import qt_ecdsa_pkg::*;
(
    input logic clk_i,
    input logic rst_i,

    input logic       run_i,  // the next operation begins after done_o; its inputs stay until then
    input operation_e operation_i,
    input number_t    modulus_i,
    input digit_t     factor_i,

    output logic    wants_right_o,  // operand_i gives it a cycle later, and otherwise the left one
    input  number_t operand_i,

    output logic    done_o,
    output number_t result_o,
    output logic    in_range_o  // of a sum: it is above zero and below the modulus
);

  localparam int RowBits = Limbs * LimbBits;
  localparam int SumBits = RowBits + DigitBits;
  localparam int ProductBits = LimbBits + DigitBits;
  typedef logic [SumBits-1:0] sum_t;

  // A sum's right operand meets the row in cycle 1, its left in 2 and the modulus in 3. A product's
  // left operand meets it in cycles 3, 5 and so on, and the modulus in those between.
  localparam logic [5:0] SumDone = 6'd5;
  localparam logic [5:0] ProductDone = 6'(2 * Digits + 4);

  typedef enum logic [1:0] {Operand, Inverted, Modulus} source_e;

  logic [5:0] cycle_q;
  source_e source_q;
  logic shifts_q, nonzero_q;
  digit_t digit_q, lowest_q;
  digit_t [Digits-1:0] right_q;
  logic [ProductBits-1:0] products_q[Limbs];
  sum_t accumulator_q;

  wire multiplies = operation_i == Multiply;
  wire subtracts = operation_i == Subtract;

  always_ff @(posedge clk_i) begin
    if (run_i) begin : work
      logic [RowBits-1:0] row;
      sum_t even, odd, sum;
      digit_t next_digit;

      // Every second limb's product fits beside the others without a carry.
      {even, odd} = '0;
      for (int n = 0; n < Limbs; n += 2) even[n*LimbBits+:ProductBits] = products_q[n];
      for (int n = 1; n < Limbs; n += 2) odd[n*LimbBits+:ProductBits] = products_q[n];
      sum = accumulator_q + even + odd;
      accumulator_q <= shifts_q ? sum >> DigitBits : sum;

      row = RowBits'(source_q == Modulus ? modulus_i : operand_i);
      if (source_q == Inverted) row = ~row;
      for (int n = 0; n < Limbs; n++) begin
        products_q[n] <= ProductBits'(row[n*LimbBits+:LimbBits]) * ProductBits'(digit_q);
      end

      // The clearing digit is found a cycle early, from the lowest digit of the coming product.
      next_digit = right_q[4'(cycle_q[5:1] - 1'b1)];
      if (cycle_q == 6'd1) right_q <= (Digits * DigitBits)'(operand_i);
      lowest_q <= digit_t'(operand_i) * next_digit;

      {source_q, digit_q, shifts_q} <= {Operand, digit_t'(0), 1'b0};
      if (!multiplies) begin
        if (cycle_q < 6'd2 || (cycle_q == 6'd2 && subtracts)) digit_q <= 1;
        if (cycle_q == 6'd0 && subtracts) source_q <= Inverted;
        if (cycle_q == 6'd2) source_q <= Modulus;
      end else if (cycle_q inside {[6'd2 : ProductDone - 6'd2]}) begin
        if (cycle_q[0]) begin
          source_q <= Modulus;
          digit_q <= (sum[DigitBits+:DigitBits] + lowest_q) * factor_i;
        end else begin
          {digit_q, shifts_q} <= {next_digit, 1'b1};
        end
      end
      // With the inverted operand, the one makes its negative.
      if (cycle_q < 6'd2) accumulator_q <= sum_t'(subtracts);

      if (cycle_q == SumDone - 1'b1) nonzero_q <= number_t'(accumulator_q) != '0;

      wants_right_o <= done_o;
      cycle_q <= done_o ? '0 : cycle_q + 1'b1;
      done_o <= cycle_q == (multiplies ? ProductDone : SumDone) - 1'b1;
    end
    if (rst_i) {cycle_q, done_o, wants_right_o} <= 8'b1;
  end

  always_comb begin : reduce
    logic [257:0] less;
    {less, result_o, in_range_o} = 'x;
    if (done_o) begin
      less = 258'(accumulator_q[256:0]) - 258'(modulus_i);
      result_o = number_t'(less[257] ? accumulator_q : sum_t'(less));
      in_range_o = less[257] && nonzero_q;
    end
  end

endmodule
