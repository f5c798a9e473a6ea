/* A frame table as OxCaml writes them: return addresses are 32 bits, relative to their own field.
 */
__asm__(
    ".text\n"
    "foreign_call: call foreign_call\n"
    "foreign_return: ret\n"
    ".data\n"
    ".balign 8\n"
    ".globl camlForeign__frametable\n"
    "camlForeign__frametable: .quad 2\n"
    ".rept 2\n"
    ".long foreign_return - .\n"
    ".short 16, 0\n"
    ".endr\n"
    ".quad 0, 0\n");
