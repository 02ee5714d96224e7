// Links only if the headers give C linkage.
#include <string>

#include <ipuemu/ipuemu.h>

int main() {
    ipu_builder *builder = ipu_builder_create();
    std::string name = ipu_builder_input(builder, "x", IPU_FLOAT32, ipu_shape{2, {3, 4}});
    ipu_builder_destroy(builder);
    return name == "x" && ipu_launched_ipu_count() == 0 ? 0 : 1;
}
