// Tells a bench where the simulator keeps the whole design's state. See qt_bench_state.sv.
#include "Vtop__Dpi.h"
#include "Vtop__Syms.h"
#include "svdpi.h"

void qt_bench_locate(long long* address, long long* bytes) {
    const auto* scope = static_cast<const VerilatedScope*>(svGetScope());
    *address = reinterpret_cast<long long>(scope->symsp());
    *bytes = sizeof(Vtop__Syms);
}
