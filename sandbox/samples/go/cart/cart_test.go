package cart

import (
	"os"
	"testing"
)

func TestTotal(t *testing.T) {
	t.Run("one", func(t *testing.T) { equal(t, Total(net()), 120) })
	t.Run("none", func(t *testing.T) { equal(t, Total(0), 0) })
}

func TestLabels(t *testing.T) {
	name, _ := os.ReadFile("testdata/name.txt")
	t.Run("label", func(t *testing.T) { equal(t, Label(string(name)), "tea!") })
	t.Run("wrongly", func(t *testing.T) { t.Fatal("a sibling") })
}

func TestCount(t *testing.T) { equal(t, Count(2), 4) }

func TestCountWrongly(t *testing.T) { t.Fatal("a longer name") }

func TestSkipped(t *testing.T) { t.Skip() }
