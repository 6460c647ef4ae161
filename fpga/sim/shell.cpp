// The shell's compiled model behind a C interface. The board finds its pins by name.
#include <cstring>

#include "Vmodel.h"

namespace {
struct Shell {
    VerilatedContext context;
    Vmodel model{(context.threads(1), &context)};
};
}  // namespace

#pragma GCC visibility push(default)
extern "C" {

Shell* qt_shell_new() { return new Shell; }

void qt_shell_delete(Shell* shell) { delete shell; }

void qt_shell_eval(Shell* shell) { shell->model.eval(); }

// Where a port's value is kept, and its size; null if there is no such port.
void* qt_shell_pin(Shell* shell, const char* name, size_t* bytes) {
#define PIN(port)                           \
    if (std::strcmp(name, #port) == 0) {    \
        *bytes = sizeof(shell->model.port); \
        return &shell->model.port;          \
    }
    PIN(clk) PIN(client_clk) PIN(rst) PIN(tick) PIN(write_valid) PIN(read_valid) PIN(address)
    PIN(write_data) PIN(write_ready) PIN(read_ready) PIN(write_done) PIN(read_done)
    PIN(read_data) PIN(client_rx_valid) PIN(client_rx_last) PIN(client_rx_keep)
    PIN(client_rx_data) PIN(client_tx_valid) PIN(client_tx_ready) PIN(client_tx_last)
    PIN(client_tx_keep) PIN(client_tx_data) PIN(line_rx_valid) PIN(line_rx_last)
    PIN(line_rx_keep) PIN(line_rx_data) PIN(line_tx_valid) PIN(line_tx_ready) PIN(line_tx_last)
    PIN(line_tx_keep) PIN(line_tx_data) PIN(slot_request) PIN(slot_response)
    PIN(slot_needs_clock) PIN(config_start) PIN(config_valid) PIN(config_finish)
    PIN(config_slot) PIN(config_data) PIN(config_done) PIN(config_error) PIN(generating)
    PIN(levels) PIN(client_tx_error) PIN(line_tx_error) PIN(client_carrier)
    return nullptr;
}
}
#pragma GCC visibility pop
