package tax

import "testing"

func TestRate(t *testing.T) {
	if Rate() != 20 {
		t.Fatalf("found %d", Rate())
	}
}

func TestCount(t *testing.T) { t.Fatal("a namesake") }

func TestMissing(t *testing.T) {}
