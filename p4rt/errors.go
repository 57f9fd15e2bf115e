package p4rt

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	p4v1 "github.com/p4lang/p4runtime/go/p4/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Test for these with errors.Is.
var (
	// ErrUnsupported says that the server lacks a feature, as BMv2 lacks registers.
	ErrUnsupported = errors.New("the server does not support this")
	// ErrNotPrimary says that this controller is not, or is no longer, the one that may write.
	ErrNotPrimary = errors.New("not the primary controller")
)

// An Error is a server's refusal, or a failure to reach it.
type Error struct {
	Op      string // such as "insert" or "read counter drops"
	Entity  Entity // nil unless one update of a batch failed
	Code    codes.Code
	Message string // the server's own words
}

func (e *Error) Error() string {
	s := e.Op
	if e.Entity != nil {
		s += " " + e.Entity.String()
	}
	s += ": " + describe(e.Code)
	if e.Message != "" {
		s += ": " + e.Message
	}
	return s
}

// Is makes a refusal with the code UNIMPLEMENTED an ErrUnsupported.
func (e *Error) Is(target error) bool {
	return target == ErrUnsupported && e.Code == codes.Unimplemented
}

// describe turns AlreadyExists into "already exists".
func describe(c codes.Code) string {
	var s strings.Builder
	for i, r := range c.String() {
		if i > 0 && 'A' <= r && r <= 'Z' {
			s.WriteByte(' ')
		}
		s.WriteRune(r)
	}
	return strings.ToLower(s.String())
}

// A BatchError lists the updates of a batch that failed. The others were applied, and no later batch was sent.
type BatchError struct{ Failed []*Error }

func (e *BatchError) Error() string {
	const shown = 3
	var list []string
	for _, f := range e.Failed[:min(shown, len(e.Failed))] {
		list = append(list, f.Error())
	}
	if more := len(e.Failed) - shown; more > 0 {
		list = append(list, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(list, "; ")
}

// Unwrap returns the failures, for errors.Is and errors.As.
func (e *BatchError) Unwrap() []error {
	list := make([]error, len(e.Failed))
	for i, f := range e.Failed {
		list[i] = f
	}
	return list
}

// outcomes returns the result of each item of a failed request, or nothing if it failed as a whole.
func outcomes(err error) (list []*p4v1.Error) {
	for _, d := range status.Convert(err).Details() {
		if e, ok := d.(*p4v1.Error); ok {
			list = append(list, e)
		}
	}
	return list
}

// failure explains err, preferring the first item that failed to the empty status that carries it.
func failure(op string, err error) error {
	s, ok := status.FromError(err)
	if !ok || errors.Is(err, ErrNotPrimary) {
		return fmt.Errorf("%s: %w", op, err)
	}
	for _, e := range outcomes(err) {
		if e.GetCanonicalCode() != 0 {
			return &Error{Op: op, Code: codes.Code(e.GetCanonicalCode()), Message: e.GetMessage()}
		}
	}
	return &Error{Op: op, Code: s.Code(), Message: transportNoise.ReplaceAllString(s.Message(), "$1")}
}

// transportNoise matches what gRPC wraps round the cause of a failed connection.
var transportNoise = regexp.MustCompile(`^connection error: desc = "(?:transport: )?(?:Error while dialing: )?(.*)"$`)
