package main

import (
	"bytes"
	"net"
	"runtime"
	"time"
)

const (
	busyPerP    = 256
	busySteps   = 1000
	tripsEach   = 8
	messageSize = 64
)

func echo(conn net.Conn) {
	defer conn.Close()
	buffer := make([]byte, messageSize)
	for {
		got, err := conn.Read(buffer)
		if err != nil {
			return
		}
		must(conn.Write(buffer[:got]))
	}
}

func connectToEchoes(count int) []net.Conn {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	clients := make([]net.Conn, count)
	for i := range clients {
		clients[i] = must(net.Dial("tcp", listener.Addr().String()))
		go echo(must(listener.Accept()))
	}
	return clients
}

func roundTrip(conn net.Conn, buffer []byte, sequence int) {
	buffer[0] = byte(sequence)
	must(conn.Write(buffer[:1]))
	check(must(conn.Read(buffer[1:])) == 1 && buffer[1] == buffer[0])
}

func runEcho(n int) {
	samples := make([]time.Duration, n)
	client := connectToEchoes(1)[0]
	for range busyPerP * runtime.GOMAXPROCS(0) {
		go func() {
			for state := uint64(1); ; runtime.Gosched() {
				state = churn(state, busySteps)
				check(state != 0)
			}
		}()
	}
	buffer := make([]byte, 2)
	for i := range samples {
		start := time.Now()
		roundTrip(client, buffer, i)
		samples[i] = time.Since(start)
	}
	reportPercentiles(samples)
}

func runConnections(n int) {
	clients := connectToEchoes(n)
	starting, ending := newGate(n), newGate(n)
	for _, client := range clients {
		go func() {
			buffer := make([]byte, 2)
			starting.pass()
			for i := range tripsEach {
				roundTrip(client, buffer, i)
			}
			ending.pass()
		}()
	}
	starting.awaitCrowd()
	start := time.Now()
	starting.open()
	ending.awaitCrowd()
	reportEach(start, n*tripsEach)
	runtime.KeepAlive(clients)
}

func exchangeOver(connections, n int) {
	each := (n + connections - 1) / connections
	clients := connectToEchoes(connections)
	starting, ending := newGate(connections), newGate(connections)
	for _, client := range clients {
		go func() {
			sent, received := make([]byte, messageSize), make([]byte, messageSize)
			starting.pass()
			for i := range each {
				sent[0] = byte(i)
				must(client.Write(sent))
				check(must(client.Read(received)) == messageSize && bytes.Equal(sent, received))
			}
			ending.pass()
		}()
	}
	starting.awaitCrowd()
	start := startStopwatch()
	starting.open()
	ending.awaitCrowd()
	start.report(each * connections)
	runtime.KeepAlive(clients)
}
