"""The GPU code: PTX that the driver compiles, and the same for hiprtc.

PATTERN, FP32 and the tensor kernel for sm_80 have run on an H200. Change them only with a GPU.
"""

from __future__ import annotations

from dataclasses import dataclass

THREADS = 256
CHAINS = 8  # Independent accumulators, to hide each instruction's latency.
FP32_STEPS = 16
TENSOR_ACCUMULATORS = 32

PATTERN = """
.version 6.0
.target sm_50
.address_size 64
// Word i holds (i * 2654435761) xor seed. With errors == 0 it writes; otherwise it counts misreads.
.visible .entry pattern(.param .u64 base, .param .u64 words, .param .u32 seed, .param .u64 errors)
{
    .reg .u32 %b, %w, %t, %g, %seed, %want, %got;
    .reg .u64 %i, %n, %step, %base, %at, %errors, %t64;
    .reg .pred %done, %write, %bad;
    ld.param.u64 %base, [base];  ld.param.u64 %n, [words];
    ld.param.u32 %seed, [seed];  ld.param.u64 %errors, [errors];
    mov.u32 %b, %ctaid.x;  mov.u32 %w, %ntid.x;  mov.u32 %t, %tid.x;  mov.u32 %g, %nctaid.x;
    cvt.u64.u32 %t64, %t;  mad.wide.u32 %i, %b, %w, %t64;  mul.wide.u32 %step, %g, %w;
    setp.eq.u64 %write, %errors, 0;
NEXT:
    setp.ge.u64 %done, %i, %n;  @%done ret;
    cvt.u32.u64 %want, %i;  mul.lo.u32 %want, %want, 2654435761;  xor.b32 %want, %want, %seed;
    mad.lo.u64 %at, %i, 4, %base;  add.u64 %i, %i, %step;
    @%write st.global.u32 [%at], %want;  @%write bra NEXT;
    ld.global.u32 %got, [%at];  setp.ne.u32 %bad, %got, %want;
    @%bad red.global.add.u32 [%errors], 1;
    bra NEXT;
}
"""


@dataclass(frozen=True)
class Kernel:
    source: str
    entry: str = "work"
    depth: int = 0
    """The k of a tensor kernel's product: each round adds k products to each accumulator."""

    @property
    def flops(self) -> int:
        """For each thread and round."""
        return 2 * (self.depth * TENSOR_ACCUMULATORS or CHAINS * FP32_STEPS)


def _arithmetic(header: str, registers: int, step: str) -> str:
    """A kernel that repeats `step`, then stores the sum of its accumulators."""
    total = "".join(f"add.f32 %sum, %sum, %c{i};\n" for i in range(registers))
    # Chains that start alike may be merged by the compiler, which would inflate the figure.
    start = "".join(f"mov.f32 %c{i}, {i}.0;\n" for i in range(registers))
    return f"""{header}
.address_size 64
.visible .entry work(.param .u64 out, .param .u32 rounds, .param .f32 one, .param .u32 halves)
{{
    .reg .f32 %c<{registers}>, %one, %sum;  .reg .b32 %h;  .reg .u32 %n, %b, %w, %t;
    .reg .u64 %at;  .reg .pred %more;
    ld.param.u32 %n, [rounds];  ld.param.f32 %one, [one];  ld.param.u32 %h, [halves];
    {start}
LOOP:
    {step}
    sub.u32 %n, %n, 1;  setp.ne.u32 %more, %n, 0;  @%more bra LOOP;
    mov.f32 %sum, 0f00000000;
    {total}
    mov.u32 %b, %ctaid.x;  mov.u32 %w, %ntid.x;  mov.u32 %t, %tid.x;  mad.lo.u32 %t, %b, %w, %t;
    ld.param.u64 %at, [out];  mad.wide.u32 %at, %t, 4, %at;  st.global.f32 [%at], %sum;
    ret;
}}"""


def _tensor(header: str, shape: str, a: int, b: int, c: int) -> Kernel:
    """`a`, `b` and `c` are how many registers each thread has of that matrix."""

    def vector(registers: list[str]) -> str:
        return "{" + ", ".join(registers) + "}"

    step = ""
    for first in range(0, TENSOR_ACCUMULATORS, c):
        sums = vector([f"%c{first + i}" for i in range(c)])
        operands = f"{sums}, {vector(['%h'] * a)}, {vector(['%h'] * b)}, {sums}"
        step += f"mma.sync.aligned.{shape}.row.col.f32.f16.f16.f32 {operands};\n"
    depth = int(shape.partition("k")[2])
    return Kernel(_arithmetic(header, TENSOR_ACCUMULATORS, step), depth=depth)


_FMA = "".join(f"fma.rn.f32 %c{c}, %c{c}, %one, {c + 1}.0;\n" for c in range(CHAINS))
FP32 = Kernel(_arithmetic(".version 6.0\n.target sm_50", CHAINS, _FMA * FP32_STEPS))
TENSOR = {
    80: _tensor(".version 7.0\n.target sm_80", "m16n8k16", 4, 2, 4),
    75: _tensor(".version 6.5\n.target sm_75", "m16n8k8", 2, 1, 4),
    70: _tensor(".version 6.4\n.target sm_70", "m8n8k4", 2, 2, 8),
}
"""By the lowest compute capability."""

# Clang's own words, since releases differ in the headers that a run-time compilation gets.
HIP = f"""
#define KERNEL extern "C" __attribute__((global, amdgpu_flat_work_group_size({THREADS}, {THREADS})))
#define THREAD (__builtin_amdgcn_workgroup_id_x() * {THREADS} + __builtin_amdgcn_workitem_id_x())
#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < count; i++)

KERNEL void pattern(unsigned *base, unsigned long words, unsigned seed, unsigned *errors) {{
    for (unsigned long i = THREAD; i < words; i += __builtin_amdgcn_grid_size_x()) {{
        unsigned want = (unsigned)i * 2654435761u ^ seed;
        if (!errors) base[i] = want;
        else if (base[i] != want) __atomic_fetch_add(errors, 1, __ATOMIC_RELAXED);
    }}
}}

KERNEL void fp32(float *out, unsigned rounds, float one, unsigned halves) {{
    float c[{CHAINS}], sum = 0;
    EACH(i, {CHAINS}) c[i] = i;
    do EACH(step, {FP32_STEPS}) EACH(i, {CHAINS}) c[i] = __builtin_fmaf(c[i], one, i + 1);
    while (--rounds);
    EACH(i, {CHAINS}) sum += c[i];
    out[THREAD] = sum;
}}

#if defined(__gfx908__) || defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__)
KERNEL void tensor(float *out, unsigned rounds, float one, unsigned halves) {{
    typedef _Float16 halves4 __attribute__((ext_vector_type(4)));
    typedef float floats4 __attribute__((ext_vector_type(4)));
    halves4 h = __builtin_bit_cast(halves4, (unsigned long)halves << 32 | halves);
    floats4 c[{CHAINS}];
    float sum = 0;
    EACH(i, {TENSOR_ACCUMULATORS}) c[i / 4][i % 4] = i;
    do EACH(i, {CHAINS}) c[i] = __builtin_amdgcn_mfma_f32_16x16x16f16(h, h, c[i], 0, 0, 0);
    while (--rounds);
    EACH(i, {TENSOR_ACCUMULATORS}) sum += c[i / 4][i % 4];
    out[THREAD] = sum;
}}
#endif
"""
