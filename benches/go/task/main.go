// Go's side of the task suite: `task WORKLOAD [PARAMETER...] N` performs N operations, checks their
// result, and prints the nanoseconds that they took.
package main

import (
	"fmt"
	"log"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

func main() {
	var numbers []uint64
	for _, word := range os.Args[2:] {
		number, err := strconv.ParseUint(word, 10, 64)
		if err != nil {
			log.Fatal(err)
		}
		numbers = append(numbers, number)
	}
	n := numbers[len(numbers)-1]
	workload := map[string]func() uint64{
		"solo":       func() uint64 { return solo(numbers[0], n) },
		"flow":       func() uint64 { return flow(numbers[0], numbers[1], numbers[2], n) },
		"select":     func() uint64 { return selectInTurn(numbers[0], n) },
		"nursery":    func() uint64 { return nursery(numbers[0], n) },
		"sequential": func() uint64 { return sequential(n) },
		"pingpong":   func() uint64 { return pingPong(n) },
	}[os.Args[1]]
	if workload == nil {
		log.Fatalf("no workload is called %q", os.Args[1])
	}
	start := time.Now()
	sum := workload()
	elapsed := time.Since(start)
	if sum != n*(n-1)/2 {
		log.Fatalf("the numbers below %d do not add up to %d", n, sum)
	}
	fmt.Println(elapsed.Nanoseconds())
}

func solo(bytes, n uint64) (sum uint64) {
	switch bytes {
	case 8:
		channel := make(chan uint64, 1000)
		for i := range n {
			channel <- i
			sum += <-channel
		}
	case 256:
		sum = soloWords[[32]uint64](n)
	case 1024:
		sum = soloWords[[128]uint64](n)
	}
	return sum
}

func soloWords[W [32]uint64 | [128]uint64](n uint64) (sum uint64) {
	channel := make(chan W, 1000)
	var sent W
	for i := range n {
		for word := range len(sent) {
			sent[word] = i
		}
		channel <- sent
		received := <-channel
		var number uint64
		for word := 0; word < len(received); word += 8 {
			number |= received[word]
		}
		sum += number
	}
	return sum
}

func flow(senders, receivers, capacity, n uint64) uint64 {
	channel := make(chan uint64, capacity)
	var sending, receiving sync.WaitGroup
	var total atomic.Uint64
	sending.Add(int(senders))
	receiving.Add(int(receivers))
	for first := range senders {
		go func() {
			for i := first; i < n; i += senders {
				channel <- i
			}
			sending.Done()
		}()
	}
	for range receivers {
		go func() {
			var sum uint64
			for i := range channel {
				sum += i
			}
			total.Add(sum)
			receiving.Done()
		}()
	}
	sending.Wait()
	close(channel)
	receiving.Wait()
	return total.Load()
}

func selectInTurn(channels, n uint64) (sum uint64) {
	var all [4]chan uint64
	for i := range all {
		all[i] = make(chan uint64, 100)
	}
	for i := range n {
		all[i&(channels-1)] <- i
		var number uint64
		if channels == 2 {
			select {
			case number = <-all[0]:
			case number = <-all[1]:
			}
		} else {
			select {
			case number = <-all[0]:
			case number = <-all[1]:
			case number = <-all[2]:
			case number = <-all[3]:
			}
		}
		sum += number
	}
	return sum
}

// The same steps as `churn` in the Rust suite.
func churn(number, steps uint64) uint64 {
	state := number | 1
	for range steps {
		state ^= state << 13
		state ^= state >> 7
		state ^= state << 17
	}
	if state == 0 {
		return 0
	}
	return number
}

func nursery(steps, n uint64) uint64 {
	var total atomic.Uint64
	for first := uint64(0); first < n; first += 1000 {
		var children sync.WaitGroup
		children.Add(1000)
		for i := first; i < first+1000; i++ {
			go func() {
				total.Add(churn(i, steps))
				children.Done()
			}()
		}
		children.Wait()
	}
	return total.Load()
}

func sequential(n uint64) (sum uint64) {
	result := make(chan uint64, 1)
	for i := range n {
		go func() { result <- 2 * i }()
		sum += <-result / 2
	}
	return sum
}

func pingPong(n uint64) (sum uint64) {
	ping, pong := make(chan uint64, 1), make(chan uint64, 1)
	go func() {
		for i := range ping {
			pong <- i
		}
	}()
	for i := range n {
		ping <- i
		sum += <-pong
	}
	close(ping)
	return sum
}
