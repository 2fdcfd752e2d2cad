package proc

import (
	"io"
	"net"
	"os"
	"testing"
)

func TestUnreadInputIsFoundUntilItIsRead(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	defer func() { _ = listener.Close() }()
	client, err := net.Dial("tcp", listener.Addr().String())
	must(err)
	defer func() { _ = client.Close() }()
	server, err := listener.Accept()
	must(err)
	defer func() { _ = server.Close() }()
	self, err := Inspect(os.Getpid())
	must(err)

	_, err = io.WriteString(server, "a message")
	must(err)
	for _, step := range []struct {
		read int
		want bool
	}{{1, true}, {8, false}} {
		_, err = io.ReadFull(client, make([]byte, step.read))
		must(err)
		if got, err := self.HasUnreadTCP(nil); got != step.want || err != nil {
			t.Errorf("after reading %d more bytes: got %t, %v, want %t", step.read, got, err, step.want)
		}
	}
}
