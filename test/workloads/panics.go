// panics COUNT: serves COUNT requests, each on a new goroutine whose stack must grow, and prints
// a sum of the answers. One request in four panics. Each waits 2 ms first, so that it can come back
// on another thread.
package main

import (
	"fmt"
	"os"
	"strconv"
	"time"
)

const depth = 100

//go:noinline
func descend(left int, fails bool) int {
	var room [16]int
	room[left%len(room)] = left
	if left > 0 {
		return descend(left-1, fails) + room[left%7]
	}
	if fails {
		panic("bad request")
	}
	return 0
}

// Its frame is larger than a new stack, so the runtime starts it a second time.
//
//go:noinline
func handle(request int) int {
	var room [4096]int
	room[request%len(room)] = request
	time.Sleep(2 * time.Millisecond)
	return descend(depth-1, request%4 == 0) + room[request%11]
}

//go:noinline
func serve(request int) (answer int) {
	defer func() {
		if recover() != nil {
			answer = 1
		}
	}()
	return handle(request)
}

func main() {
	count, _ := strconv.Atoi(os.Args[1])
	answers := make(chan int)
	sum := 0
	for batch := 0; batch < count; batch += 4 {
		for request := batch; request < batch+4; request++ {
			go func(request int) { answers <- serve(request) }(request)
		}
		for i := 0; i < 4; i++ {
			sum += <-answers
		}
	}
	fmt.Fprintln(os.Stderr, "sum", sum)
}
