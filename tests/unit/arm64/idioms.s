// arm64 code in the style of OCaml's compiler and of a C library. Tests unwind from each `place`.
        .macro  place name
        .globl  caml_\name
caml_\name:
        .endm
        .macro  function name
        .globl  \name
        .type   \name, %function
\name:
        .endm

        function root
        .cfi_startproc
        .cfi_undefined x30
        bl      .Lcompiled
        place   returned
        brk     0
        .cfi_endproc

.Lgrow: stp     x16, x30, [sp, -16]!
        place   growing
        bl      .Lhelper
        ldp     x16, x30, [sp], 16
        function compiled
.Lcompiled:
        .cfi_startproc
        cmp     sp, x16
        b.lo    .Lgrow
        sub     sp, sp, 32
        .cfi_adjust_cfa_offset 32
        .cfi_offset x30, -8
        place   before_save
        str     x30, [sp, 24]
        adr     x16, .Lhandler
        stp     x26, x16, [sp, -16]!
        place   in_try
        mov     x26, sp
        cbz     x0, .Lcollect
.Lback: str     x29, [sp, -16]!
        mov     x29, sp
        ldr     x16, [x28, 64]
        mov     sp, x16
        place   on_c_stack
        bl      .Lhelper
        mov     sp, x29
        ldr     x29, [sp], 16
        mov     sp, x26
        ldp     x26, x16, [sp], 16
        place   raising
        br      x16
.Lhandler:
        place   handler
        ldr     x30, [sp, 24]
        add     sp, sp, 32
        place   after_pop
        ret
.Lcollect:
        place   collecting
        bl      .Lhelper
        b       .Lback
        .cfi_endproc

        function helper
.Lhelper:
        stp     x29, x30, [sp, -48]!
        place   without_cfi
        ldp     x29, x30, [sp], 48
        ret

        function unbalanced
        place   unbalanced
        sub     sp, sp, 16
        ret

        nop
        place   sigreturn
        mov     x8, 139
        svc     0
