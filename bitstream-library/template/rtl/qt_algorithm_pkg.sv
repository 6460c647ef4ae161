// The arithmetic of ChaCha20-Poly1305 (RFC 8439). Put your cipher's here.
//
// It is written to be read. To reach 322 MHz on a board it would need more pipeline stages, above
// all in `absorb`.
package qt_algorithm_pkg;

  // ---- ChaCha20: a 64-byte block of keystream, which is exactly a beat

  typedef logic [15:0][31:0] block_t;

  localparam int Rounds = 20;

  function automatic block_t first_state(logic [255:0] key, logic [95:0] nonce, logic [31:0] count);
    return {nonce, count, key, 128'h6b206574_79622d32_3320646e_61707865};
  endfunction

  function automatic logic [31:0] rotate(logic [31:0] word, int bits);
    return word << bits | word >> 32 - bits;
  endfunction

  function automatic block_t double_round(block_t x);
    /* verilator no_inline_task */
    for (int n = 0; n < 8; n++) begin  // four columns, then four diagonals
      int a = n % 4;
      int b = 4 + (n + n / 4) % 4;
      int c = 8 + (n + n / 4 * 2) % 4;
      int d = 12 + (n + n / 4 * 3) % 4;
      for (int half = 0; half < 2; half++) begin
        x[a] += x[b];
        x[d] = rotate(x[d] ^ x[a], half == 0 ? 16 : 8);
        x[c] += x[d];
        x[b] = rotate(x[b] ^ x[c], half == 0 ? 12 : 7);
      end
    end
    return x;
  endfunction

  function automatic block_t keystream(block_t first, block_t last);
    for (int n = 0; n < 16; n++) last[n] += first[n];
    return last;
  endfunction

  // ---- Poly1305: a polynomial modulo 2^130 - 5, under a key that serves one cell

  typedef struct packed {
    logic [127:0] mask;
    logic [127:0] point;
    logic [130:0] sum;
  } mac_t;

  localparam logic [130:0] Prime = (131'd1 << 130) - 131'd5;

  function automatic mac_t mac_start(logic [255:0] key);
    return '{
        mask: key[255:128],
        point: key[127:0] & 128'h0ffffffc_0ffffffc_0ffffffc_0fffffff,
        sum: '0
    };
  endfunction

  // Takes the first `bytes` of `data`, padded with zeros to a multiple of 16.
  function automatic mac_t absorb(mac_t mac, logic [511:0] data, logic [6:0] bytes);
    /* verilator no_inline_task */
    logic [255:0] product;
    data &= ~({512{1'b1}} << 8 * bytes);
    for (int n = 0; n < 4; n++) begin
      if (int'(bytes) > 16 * n) begin
        product = (256'(mac.sum) + 256'({1'b1, data[128*n+:128]})) * 256'(mac.point);
        mac.sum = 131'(product[129:0]) + 131'(product[255:130]) * 131'd5;
      end
    end
    return mac;
  endfunction

  function automatic logic [127:0] tag(mac_t mac, logic [63:0] associated, logic [63:0] payload);
    mac = absorb(mac, 512'({payload, associated}), 7'd16);
    return 128'(mac.sum >= Prime ? mac.sum - Prime : mac.sum) + mac.mask;
  endfunction

endpackage
