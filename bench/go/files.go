package main

import (
	"encoding/binary"
	"io"
	"os"
	"sync"
	"syscall"
)

const (
	blockSize    = 4096
	cachedBlocks = 256
	directBlocks = 4096
)

func newPipe() (reader, writer *os.File) {
	reader, writer, err := os.Pipe()
	check(err == nil)
	return reader, writer
}

func runPipe(n int) {
	thereReader, thereWriter := newPipe()
	backReader, backWriter := newPipe()
	go func() {
		for one := make([]byte, 1); ; must(backWriter.Write(one)) {
			if _, err := thereReader.Read(one); err != nil {
				return
			}
		}
	}()
	sent, received := make([]byte, 1), make([]byte, 1)
	start := startStopwatch()
	for i := range n {
		sent[0] = byte(i)
		must(thereWriter.Write(sent))
		check(must(backReader.Read(received)) == 1 && received[0] == sent[0])
	}
	start.report(n)
}

// numberedFile has no name, and each of its blocks begins with its number.
func numberedFile(blocks int) *os.File {
	file := must(os.CreateTemp("", "bench-"))
	check(os.Remove(file.Name()) == nil)
	block := make([]byte, blockSize)
	for i := range uint64(blocks) {
		binary.NativeEndian.PutUint64(block, i)
		must(file.Write(block))
	}
	return file
}

func runFileRead(n int) {
	file := numberedFile(cachedBlocks)
	block := make([]byte, blockSize)
	start := startStopwatch()
	for i := range uint64(n) {
		if i%cachedBlocks == 0 {
			must(file.Seek(0, io.SeekStart))
		}
		check(must(file.Read(block)) == blockSize)
		check(binary.NativeEndian.Uint64(block) == i%cachedBlocks)
	}
	start.report(n)
}

func readDirectly(n, readers int) {
	blocks, each := min(n, directBlocks), (n+readers-1)/readers
	file := numberedFile(blocks)
	check(file.Sync() == nil)
	_, _, errno := syscall.Syscall(syscall.SYS_FCNTL, file.Fd(), syscall.F_SETFL, syscall.O_DIRECT)
	if errno != 0 {
		unavailable("the file system of TMPDIR has no direct I/O")
	}
	aligned := must(syscall.Mmap(-1, 0, readers*blockSize, syscall.PROT_READ|syscall.PROT_WRITE,
		syscall.MAP_PRIVATE|syscall.MAP_ANONYMOUS))
	var finished sync.WaitGroup
	start := startStopwatch()
	for reader := range readers {
		finished.Go(func() {
			block := aligned[reader*blockSize:][:blockSize]
			for i := range each {
				number := mix(uint64(reader*each+i)) % uint64(blocks)
				must(file.ReadAt(block, int64(number*blockSize)))
				check(binary.NativeEndian.Uint64(block) == number)
			}
		})
	}
	finished.Wait()
	start.report(readers * each)
	report("threads", threadCount())
}
