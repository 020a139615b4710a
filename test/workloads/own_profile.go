// Writes Go's own profiles of itself, cpu.pprof and heap.pprof, into the directory that it is given.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"time"
)

var result int
var kept [][]byte

// The compiler inlines this one.
func step(value, i int) int { return value*31 + i*i/7 }

//go:noinline
func burn(duration time.Duration) {
	for start := time.Now(); time.Since(start) < duration; {
		for i := 0; i < 1000000; i++ {
			result = step(result, i)
		}
	}
}

//go:noinline
func keep() { kept = append(kept, make([]byte, 1<<20)) }

//go:noinline
func drop() { kept[0] = make([]byte, 1<<16) }

func create(name string) *os.File {
	file, err := os.Create(os.Args[1] + "/" + name)
	if err != nil {
		panic(err)
	}
	return file
}

func main() {
	runtime.MemProfileRate = 4096
	pprof.StartCPUProfile(create("cpu.pprof"))
	burn(300 * time.Millisecond)
	pprof.StopCPUProfile()
	for i := 0; i < 8; i++ {
		keep()
		drop()
		drop()
	}
	runtime.GC()
	pprof.WriteHeapProfile(create("heap.pprof"))
}
