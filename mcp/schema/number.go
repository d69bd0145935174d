package schema

import (
	"math/big"
	"strconv"
	"strings"
)

// MaxDigits bounds both the length and the exponent of a number, since exact
// arithmetic on 1e999999 takes seconds.
const MaxDigits = 1000

func inRange(digits string) bool {
	if len(digits) > MaxDigits {
		return false
	}
	at := exponentAt(digits)
	if at < 0 {
		return true
	}
	exponent, err := strconv.Atoi(digits[at+1:])
	return err == nil && -MaxDigits <= exponent && exponent <= MaxDigits
}

func exponentAt(digits string) int {
	return max(strings.IndexByte(digits, 'e'), strings.IndexByte(digits, 'E'))
}

// PlainDigits spells a JSON number without an exponent, exactly. One that has
// none, or is beyond MaxDigits, stays as it is.
func PlainDigits(digits string) string {
	if exponentAt(digits) < 0 || !inRange(digits) {
		return digits
	}
	value, ok := new(big.Rat).SetString(digits)
	if !ok {
		return digits
	}
	return decimal(value)
}

func decimal(value *big.Rat) string {
	decimals, _ := value.FloatPrec()
	return value.FloatString(decimals)
}

// wholeDigits spells 7.0 and 7e0 as 7, and reports whether the number is whole.
func wholeDigits(digits string) (string, bool) {
	whole, fraction, _ := strings.Cut(PlainDigits(digits), ".")
	if strings.Trim(fraction, "0") != "" {
		return digits, false
	}
	return whole, true
}
