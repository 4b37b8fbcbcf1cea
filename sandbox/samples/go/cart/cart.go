package cart

import (
	"shop/tax"
	"strings"
)

func Total(net int) int { return net + net*tax.Rate()/100 }

func Label(name string) string { return strings.TrimSpace(name) + "!" }

func Count(pairs int) int { return pairs * 2 }
