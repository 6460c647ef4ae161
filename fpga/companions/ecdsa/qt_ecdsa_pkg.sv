// The curves (SEC 2), and the constants that Montgomery arithmetic derives from them.
package qt_ecdsa_pkg;

  typedef logic [255:0] number_t;

  // A DSP multiplies 26 by 17 unsigned bits.
  localparam int DigitBits = 17;
  localparam int Digits = 16;
  localparam int LimbBits = 26;
  localparam int Limbs = 10;
  typedef logic [DigitBits-1:0] digit_t;

  typedef struct packed {number_t prime, order, a, b, x;} curve_t;  // x is the generator's

  localparam curve_t P256 = '{
      prime: 256'hffffffff_00000001_00000000_00000000_00000000_ffffffff_ffffffff_ffffffff,
      order: 256'hffffffff_00000000_ffffffff_ffffffff_bce6faad_a7179e84_f3b9cac2_fc632551,
      a: 256'hffffffff_00000001_00000000_00000000_00000000_ffffffff_ffffffff_fffffffc,
      b: 256'h5ac635d8_aa3a93e7_b3ebbd55_769886bc_651d06b0_cc53b0f6_3bce3c3e_27d2604b,
      x: 256'h6b17d1f2_e12c4247_f8bce6e5_63a440f2_77037d81_2deb33a0_f4a13945_d898c296
  };

  localparam curve_t Secp256k1 = '{
      prime: 256'hffffffff_ffffffff_ffffffff_ffffffff_ffffffff_ffffffff_fffffffe_fffffc2f,
      order: 256'hffffffff_ffffffff_ffffffff_fffffffe_baaedce6_af48a03b_bfd25e8c_d0364141,
      a: 256'd0,
      b: 256'd7,
      x: 256'h79be667e_f9dcbbac_55a06295_ce870b07_029bfcdb_2dce28d9_59f2815b_16f81798
  };

  typedef enum logic {Prime, Order} modulus_e;

  // The multiplier divides by R = 2^(Digits * DigitBits), so it works on numbers times R.
  typedef enum logic [4:0] {
    X0, X1, Z0, Z1,  // a ladder's bit swaps these in pairs
    T0, T1, T2, T3, T4, Key, Nonce, Digest, Zero,
    Unit = 5'd17,  // 1 as it is
    One, CurveA, FourB, BaseX,  // these times R
    RSquared, MinusTwo
  } operand_e;

  localparam int Variables = 16;  // operands below this are in RAM

  function automatic number_t times_two_to(int exponent, number_t value, number_t modulus);
    logic [256:0] doubled = 257'(value);
    for (int n = 0; n < exponent; n++) begin
      doubled <<= 1;
      if (doubled >= 257'(modulus)) doubled -= 257'(modulus);
    end
    return number_t'(doubled);
  endfunction

  typedef struct packed {
    number_t [7:0] constants;  // by the operand's low bits
    number_t       modulus;
    digit_t        factor;     // -1 / modulus, modulo a digit's range
  } field_t;

  function automatic field_t make_field(curve_t curve, modulus_e which);
    localparam int RBits = Digits * DigitBits;
    number_t modulus = which == Prime ? curve.prime : curve.order;
    digit_t inverse = 1;
    field_t field = '0;
    repeat (5) inverse *= digit_t'(2) - digit_t'(modulus) * inverse;  // each doubles the good bits
    field.modulus = modulus;
    field.factor = -inverse;
    field.constants[3'(Unit)] = 1;
    field.constants[3'(One)] = times_two_to(RBits, 1, modulus);
    field.constants[3'(CurveA)] = times_two_to(RBits, curve.a, curve.prime);
    field.constants[3'(FourB)] = times_two_to(RBits + 2, curve.b, curve.prime);
    field.constants[3'(BaseX)] = times_two_to(RBits, curve.x, curve.prime);
    field.constants[3'(RSquared)] = times_two_to(2 * RBits, 1, modulus);
    field.constants[3'(MinusTwo)] = modulus - 2;
    return field;
  endfunction

  // By {curve, modulus}.
  localparam field_t Fields[4] = '{
      make_field(P256, Prime), make_field(P256, Order),
      make_field(Secp256k1, Prime), make_field(Secp256k1, Order)
  };

  typedef number_t constants_t[32];

  function automatic constants_t make_constants();
    constants_t constants;
    for (int n = 0; n < 32; n++) constants[n] = Fields[n/8].constants[n%8];
    return constants;
  endfunction

  localparam constants_t Constants = make_constants();

  typedef enum logic [1:0] {Multiply, Add, Subtract} operation_e;

endpackage
