// The whole firmware of the machine that scripts/test-avx512 emulates. Bochs has already put the kernel and its initial
// files into memory, so this only enters Linux by the PVH protocol, which is far quicker than a BIOS and a boot loader.
// It is linked at 0xF0000. The script defines KERNEL, ENTRY, FILES, FILES_END, MEMORY_END and COMMAND_LINE.
        .code16
start:  lgdtl %cs:gdt_pointer - start
        mov $1, %eax                    // Protected mode.
        mov %eax, %cr0
        ljmpl $8, $flat

        .code32
flat:   mov $16, %eax
        mov %eax, %ds
        mov %eax, %es
        mov %eax, %ss
        // Bochs loads an image into consecutive blocks of its own memory, but gives these blocks to addresses in the
        // order of their first use.
        mov $KERNEL, %ebx
1:      mov (%ebx), %eax
        add $4096, %ebx
        cmp $FILES_END, %ebx
        jb 1b
        mov $start_info, %ebx
        ljmp $8, $ENTRY

        .balign 8
gdt:    .quad 0, 0x00CF9B000000FFFF, 0x00CF93000000FFFF  // Code and data, each over all 4 GiB.
gdt_pointer:
        .word . - gdt - 1
        .long gdt

        .balign 8
start_info:                             // Xen's struct hvm_start_info.
        .long 0x336EC578, 1, 0, 1       // Magic number, version, flags and number of modules.
        .quad module, command_line, 0, memory_map
        .long 2, 0                      // Entries of the memory map.
module: .quad FILES, FILES_END - FILES, 0, 0
memory_map:                             // Address, size and type.
        .quad 0, 0x9F000, 1
        .quad 0x100000, MEMORY_END - 0x100000, 1
command_line:
        .asciz COMMAND_LINE

        .org 0xFFF0                     // The processor starts here.
        .code16
        jmp start
        .org 0x10000
