package execute

import (
	"unsafe"

	"golang.org/x/sys/windows"
)

func allocate(size int) ([]byte, error) {
	start, err := windows.VirtualAlloc(0, uintptr(size), windows.MEM_COMMIT|windows.MEM_RESERVE, windows.PAGE_READWRITE)
	if err != nil {
		return nil, err
	}
	return unsafe.Slice((*byte)(unsafe.Add(nil, start)), size), nil
}

func seal(memory []byte) error {
	var old uint32
	if err := windows.VirtualProtect(address(memory), uintptr(len(memory)), windows.PAGE_EXECUTE_READ, &old); err != nil {
		return err
	}
	flush := windows.NewLazySystemDLL("kernel32.dll").NewProc("FlushInstructionCache")
	if ok, _, err := flush.Call(uintptr(windows.CurrentProcess()), address(memory), uintptr(len(memory))); ok == 0 {
		return err
	}
	return nil
}

func release(memory []byte) { _ = windows.VirtualFree(address(memory), 0, windows.MEM_RELEASE) }

func address(memory []byte) uintptr { return uintptr(unsafe.Pointer(&memory[0])) }
