/* Instruction sets. A file named *.simd.c is compiled once for each, and names what it exports with
 * IPU_ISA_SYMBOL; other files reach the chosen version through IPU_ISA_CHOOSE. */
#ifndef IPU_RUNTIME_KERNELS_ISA_H
#define IPU_RUNTIME_KERNELS_ISA_H

typedef enum ipu_isa {
    IPU_ISA_PORTABLE,
    IPU_ISA_AVX2,
    IPU_ISA_AVX512
} ipu_isa;

/* The best that this processor has, but no better than IPUEMU_ISA: portable, avx2 or avx512. */
ipu_isa ipu_isa_chosen(void);

#define IPU_ISA_JOIN(name, isa) name##_##isa
#define IPU_ISA_EXPAND(name, isa) IPU_ISA_JOIN(name, isa)
#define IPU_ISA_SYMBOL(name) IPU_ISA_EXPAND(name, IPU_ISA)

/* Declares every version of a function or a table whose type is `type`. */
#define IPU_ISA_DECLARE(type, name) extern type name##_portable, name##_avx2, name##_avx512

/* The address of the chosen version. */
#ifdef __x86_64__
#define IPU_ISA_CHOOSE(name)                                                                       \
    (ipu_isa_chosen() == IPU_ISA_AVX512 ? &name##_avx512                                           \
     : ipu_isa_chosen() == IPU_ISA_AVX2 ? &name##_avx2                                             \
                                        : &name##_portable)
#else
#define IPU_ISA_CHOOSE(name) (&name##_portable)
#endif

#endif
