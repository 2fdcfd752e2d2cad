package endpoint

import (
	"net"
	"net/http"
	"slices"
	"sync"
)

// maxClients bounds the descriptors and the memory that the clients of one listener can take.
const maxClients = 128

// clients caps a server's connections. Refusing new ones would lock the kubelet's
// probes out, and so kill the job. It closes the oldest instead.
type clients struct {
	mu sync.Mutex
	// idle have no request under way, and active have one. Both are oldest first.
	idle, active []net.Conn
}

// track is an [http.Server.ConnState].
func (c *clients) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.forget(conn)
	switch state {
	case http.StateActive:
		c.active = append(c.active, conn)
	case http.StateNew, http.StateIdle:
		c.idle = append(c.idle, conn)
	default:
	}
	if len(c.idle)+len(c.active) <= maxClients {
		return
	}
	// A probe is idle until its request arrives, so stalled requests must leave it some room.
	queue := c.idle
	if len(c.idle) < maxClients/4 {
		queue = c.active
	}
	oldest := queue[0]
	c.forget(oldest)
	_ = oldest.Close()
}

// closeIdle spares a shutdown the wait for connections that have never sent a request.
func (c *clients) closeIdle() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.idle {
		_ = conn.Close()
	}
}

func (c *clients) forget(conn net.Conn) {
	same := func(other net.Conn) bool { return other == conn }
	c.idle, c.active = slices.DeleteFunc(c.idle, same), slices.DeleteFunc(c.active, same)
}
