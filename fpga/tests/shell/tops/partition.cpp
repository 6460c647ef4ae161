// Lets qt_partition.sv call qt_module_clock (fpga/sim/module.cpp) in an image that Python opened.
extern "C" void qt_partition_clock(long long function, long long model, const unsigned* request,
                                   unsigned* response) {
    using Clock = void (*)(void*, const void*, void*);
    reinterpret_cast<Clock>(function)(reinterpret_cast<void*>(model), request, response);
}
