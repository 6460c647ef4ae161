// The signer's program. It has no branch: a secret bit only chooses which variables a step uses.
//
// r needs only the x of kG, so the ladder keeps (X : Z) of two points that differ by G, starting
// from infinity, (1 : 0), and G. These formulas (Izu and Takagi) have no exception on a curve of
// odd order, where y is never zero. The sum's Z is zero only for equal x, which here means opposite
// points, and its X is then 4y^2 (Z0 Z1)^2. The double's Z is 4y^2 Z0^4. Both hold at infinity too.
package qt_ecdsa_program_pkg;
  import qt_ecdsa_pkg::*;

  // What else a step does.
  typedef enum logic [3:0] {
    Next,
    Scan,       // the result gives the next loop its bits
    Loop,       // the steps from the next to Again run for each bit, from the top
    Again,
    KeyRange,   // the sum must be above zero and below the modulus
    NonceRange,
    GiveR,
    GiveS,
    Sweep,      // goes on at SweepAt
    Stop
  } effect_e;

  typedef struct packed {
    modulus_e   modulus;
    operand_e   result;
    operand_e   left;
    operation_e operation;
    operand_e   right;
    effect_e    effect;
  } step_t;

  localparam int Steps = 73;
  typedef logic [6:0] address_t;

  localparam address_t SignAt = 0;
  localparam address_t EraseAt = address_t'(Steps - 2);
  localparam address_t SweepAt = EraseAt - 11;

  localparam step_t Program[Steps] = '{
      '{Order, T0, Key, Add, Zero, KeyRange},
      '{Order, T0, Nonce, Add, Zero, NonceRange},
      '{Order, T0, Nonce, Add, Zero, Scan},
      '{Prime, X0, One, Add, Zero, Next},
      '{Prime, Z0, Zero, Add, Zero, Next},
      '{Prime, X1, BaseX, Add, Zero, Next},
      '{Prime, Z1, One, Add, Zero, Loop},

      // Z1 = (X0 Z1 - X1 Z0)^2, X1 = 2 (X0 Z1 + X1 Z0)(X0 X1 + a Z0 Z1) + 4b (Z0 Z1)^2 - x Z1
      '{Prime, T0, X0, Multiply, Z1, Next},
      '{Prime, T1, X1, Multiply, Z0, Next},
      '{Prime, T2, X0, Multiply, X1, Next},
      '{Prime, T3, Z0, Multiply, Z1, Next},
      '{Prime, Z1, T0, Subtract, T1, Next},
      '{Prime, Z1, Z1, Multiply, Z1, Next},
      '{Prime, T0, T0, Add, T1, Next},
      '{Prime, T1, CurveA, Multiply, T3, Next},
      '{Prime, T1, T1, Add, T2, Next},
      '{Prime, T0, T0, Multiply, T1, Next},
      '{Prime, T0, T0, Add, T0, Next},
      '{Prime, T3, T3, Multiply, T3, Next},
      '{Prime, T3, FourB, Multiply, T3, Next},
      '{Prime, T0, T0, Add, T3, Next},
      '{Prime, T1, BaseX, Multiply, Z1, Next},
      '{Prime, X1, T0, Subtract, T1, Next},

      // X0 = (X0^2 - a Z0^2)^2 - 8b X0 Z0^3, Z0 = 4 X0 Z0 (X0^2 + a Z0^2) + 4b Z0^4
      '{Prime, T0, X0, Multiply, X0, Next},
      '{Prime, T1, Z0, Multiply, Z0, Next},
      '{Prime, T2, X0, Multiply, Z0, Next},
      '{Prime, T2, T2, Add, T2, Next},
      '{Prime, T3, CurveA, Multiply, T1, Next},
      '{Prime, X0, T0, Subtract, T3, Next},
      '{Prime, X0, X0, Multiply, X0, Next},
      '{Prime, T0, T0, Add, T3, Next},
      '{Prime, T3, FourB, Multiply, T1, Next},
      '{Prime, Z0, T3, Multiply, T1, Next},
      '{Prime, T3, T3, Multiply, T2, Next},
      '{Prime, X0, X0, Subtract, T3, Next},
      '{Prime, T0, T0, Multiply, T2, Next},
      '{Prime, T0, T0, Add, T0, Next},
      '{Prime, Z0, Z0, Add, T0, Again},

      // r = X0 / Z0, by a ladder to the power p - 2
      '{Prime, T4, X0, Multiply, Unit, Next},
      '{Prime, X1, Z0, Add, Zero, Next},
      '{Prime, T0, MinusTwo, Add, Zero, Scan},
      '{Prime, X0, One, Add, Zero, Loop},
      '{Prime, X1, X0, Multiply, X1, Next},
      '{Prime, X0, X0, Multiply, X0, Again},
      '{Prime, T4, T4, Multiply, X0, Next},
      '{Order, T4, T4, Add, Zero, Next},
      '{Order, T4, T4, Add, Zero, NonceRange},

      // s = (digest + r key) / nonce
      '{Order, X1, Nonce, Multiply, RSquared, Next},
      '{Order, T0, MinusTwo, Add, Zero, Scan},
      '{Order, X0, One, Add, Zero, Loop},
      '{Order, X1, X0, Multiply, X1, Next},
      '{Order, X0, X0, Multiply, X0, Again},
      '{Order, T0, Key, Multiply, RSquared, Next},
      '{Order, T0, T0, Multiply, T4, Next},
      '{Order, T1, Digest, Add, Zero, Next},
      '{Order, T0, T0, Add, T1, Next},
      '{Order, T0, T0, Multiply, X0, Next},
      '{Order, T0, T0, Add, Zero, NonceRange},
      '{Order, T4, T4, Add, Zero, GiveR},
      '{Order, T0, T0, Add, Zero, GiveS},

      // Only the key outlasts a signature.
      '{Order, X0, Zero, Add, Zero, Next},
      '{Order, X1, Zero, Add, Zero, Next},
      '{Order, Z0, Zero, Add, Zero, Next},
      '{Order, Z1, Zero, Add, Zero, Next},
      '{Order, T0, Zero, Add, Zero, Next},
      '{Order, T1, Zero, Add, Zero, Next},
      '{Order, T2, Zero, Add, Zero, Next},
      '{Order, T3, Zero, Add, Zero, Next},
      '{Order, T4, Zero, Add, Zero, Next},
      '{Order, Nonce, Zero, Add, Zero, Next},
      '{Order, Digest, Zero, Add, Zero, Stop},

      '{Order, Zero, Unit, Subtract, Unit, Next},
      '{Order, Key, Zero, Add, Zero, Sweep}
  };

endpackage
