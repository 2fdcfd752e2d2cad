package health_test

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/runner-init/runner-init/health"
)

func serveFeed(t *testing.T) (feed *health.Feed, follow func() *bufio.Reader) {
	feed = new(health.Feed)
	server := httptest.NewServer(feed.Handler(feed.Latest))
	t.Cleanup(server.Close)
	return feed, func() *bufio.Reader {
		answer, err := http.Get(server.URL + "/status?follow")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = answer.Body.Close() })
		return bufio.NewReader(answer.Body)
	}
}

func TestFollowerMissesNoStatusHoweverBrief(t *testing.T) {
	const changes = 100
	feed, follow := serveFeed(t)
	statuses := json.NewDecoder(follow())
	for restarts := 1; restarts <= changes; restarts++ {
		feed.Publish(health.Status{Restarts: restarts})
		feed.Publish(health.Status{Restarts: restarts})
	}
	for want := 0; want <= changes; want++ {
		var got health.Status
		if err := statuses.Decode(&got); err != nil || got.Restarts != want {
			t.Fatalf("got %+v, %v, want the status with %d restarts", got, err, want)
		}
	}
}

func TestOldestFollowerMakesRoomForANewOne(t *testing.T) {
	_, follow := serveFeed(t)
	oldest := follow()
	for range 32 {
		follow()
	}
	if _, err := io.ReadAll(oldest); err != nil {
		t.Errorf("got %v, want the stream to end", err)
	}
}
