// A cipher module's compiled model behind a C interface, so that the simulated board can load it.
#include <cstring>

#include "Vmodel.h"

namespace {
struct Module {
    VerilatedContext context;
    Vmodel model{(context.threads(1), &context)};
};
}  // namespace

#pragma GCC visibility push(default)
extern "C" {

// The sizes of slot_req_t and slot_rsp_t, so that a board can refuse a module that does not fit.
extern const size_t qt_module_request_bytes = sizeof(Vmodel::req_i);
extern const size_t qt_module_response_bytes = sizeof(Vmodel::rsp_o);

Module* qt_module_new() { return new Module; }

void qt_module_delete(Module* module) { delete module; }

// Applies `request`, gives one rising clock edge, and reads the response after it.
void qt_module_clock(Module* module, const void* request, void* response) {
    Vmodel& model = module->model;
    std::memcpy(model.req_i.data(), request, qt_module_request_bytes);
    model.clk_i = 0;
    model.eval();
    model.clk_i = 1;
    model.eval();
    std::memcpy(response, model.rsp_o.data(), qt_module_response_bytes);
}
}
#pragma GCC visibility pop
