package cart

import "testing"

func net() int { return 100 }

func equal(t *testing.T, found, expected any) {
	if found != expected {
		t.Fatalf("expected %v, found %v", expected, found)
	}
}
