package p4rt

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	p4v1 "github.com/p4lang/p4runtime/go/p4/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

// A Conn carries P4Runtime's calls to one server. It fills in the election id, and its errors are gRPC statuses.
type Conn interface {
	Write(context.Context, *p4v1.WriteRequest) error
	// Read returns the entities of all responses.
	Read(context.Context, *p4v1.ReadRequest) ([]*p4v1.Entity, error)
	SetPipeline(context.Context, *p4v1.SetForwardingPipelineConfigRequest) error
	GetPipeline(context.Context, *p4v1.GetForwardingPipelineConfigRequest) (*p4v1.ForwardingPipelineConfig, error)
}

// batchSize keeps a request, and the errors that answer it, well inside gRPC's default limits.
const batchSize = 1000

// A Client programs one device. But for Push, its methods may be called concurrently.
type Client struct {
	conn   Conn
	info   *Info
	device uint64
}

// NewClient returns a client for a device that runs, or will run, the program that info describes.
func NewClient(conn Conn, info *Info, deviceID uint64) *Client {
	return &Client{conn: conn, info: info, device: deviceID}
}

// A Pipeline is a compiled program.
type Pipeline struct {
	Info *Info
	// Config is for the target: BMv2's JSON, or what package tofino packs.
	Config []byte
	// Cookie is stored with the pipeline, to recognise it by. See Hash.
	Cookie uint64
}

// Hash returns a cookie that follows from Info and Config.
func (p Pipeline) Hash() uint64 {
	// Marshalling fails only on invalid UTF-8, which Push would report.
	info, _ := proto.MarshalOptions{Deterministic: true}.Marshal(p.Info.Proto())
	h := sha256.New()
	h.Write(binary.AppendUvarint(nil, uint64(len(info))))
	h.Write(info)
	h.Write(p.Config)
	return binary.BigEndian.Uint64(h.Sum(nil))
}

// Push replaces the device's program, which clears its tables. The client uses p.Info from then on.
func (c *Client) Push(ctx context.Context, p Pipeline) error {
	err := c.setPipeline(ctx, "push the pipeline", p4v1.SetForwardingPipelineConfigRequest_VERIFY_AND_COMMIT, p)
	if err == nil {
		c.info = p.Info
	}
	return err
}

// Verify asks the device whether it would take the program, and changes nothing. BMv2 looks only at the P4Info.
func (c *Client) Verify(ctx context.Context, p Pipeline) error {
	return c.setPipeline(ctx, "verify the pipeline", p4v1.SetForwardingPipelineConfigRequest_VERIFY, p)
}

func (c *Client) setPipeline(ctx context.Context, op string, action p4v1.SetForwardingPipelineConfigRequest_Action, p Pipeline) error {
	if p.Info == nil {
		return errors.New(op + ": it has no P4Info")
	}
	err := c.conn.SetPipeline(ctx, &p4v1.SetForwardingPipelineConfigRequest{
		DeviceId: c.device,
		Action:   action,
		Config: &p4v1.ForwardingPipelineConfig{
			P4Info:         p.Info.Proto(),
			P4DeviceConfig: p.Config,
			Cookie:         &p4v1.ForwardingPipelineConfig_Cookie{Cookie: p.Cookie},
		},
	})
	if err != nil {
		return failure(op, err)
	}
	return nil
}

// Cookie returns the cookie of the device's pipeline. ok is false if there is no pipeline, or it has no cookie.
func (c *Client) Cookie(ctx context.Context) (cookie uint64, ok bool, err error) {
	config, err := c.pipeline(ctx, p4v1.GetForwardingPipelineConfigRequest_COOKIE_ONLY)
	return config.GetCookie().GetCookie(), config.GetCookie() != nil, err
}

// FetchInfo returns the P4Info of the device's pipeline. It works on a client that was given none.
func (c *Client) FetchInfo(ctx context.Context) (*Info, error) {
	config, err := c.pipeline(ctx, p4v1.GetForwardingPipelineConfigRequest_P4INFO_AND_COOKIE)
	if err != nil {
		return nil, err
	}
	if config.GetP4Info() == nil {
		return nil, errors.New("the switch has no pipeline")
	}
	return NewInfo(config.GetP4Info())
}

func (c *Client) pipeline(ctx context.Context, parts p4v1.GetForwardingPipelineConfigRequest_ResponseType) (*p4v1.ForwardingPipelineConfig, error) {
	config, err := c.conn.GetPipeline(ctx, &p4v1.GetForwardingPipelineConfigRequest{DeviceId: c.device, ResponseType: parts})
	if err != nil && status.Code(err) != codes.FailedPrecondition { // which is how BMv2 says that it has none
		return nil, failure("get the pipeline", err)
	}
	return config, nil
}

// An Op is what an update does.
type Op uint8

// The operations.
const (
	Insert = Op(p4v1.Update_INSERT)
	Modify = Op(p4v1.Update_MODIFY)
	Delete = Op(p4v1.Update_DELETE)
)

func (o Op) String() string { return strings.ToLower(p4v1.Update_Type(o).String()) }

// Install adds entities, and sets defaults. Nothing is sent unless all of them suit the P4Info.
// If the server refuses some, the error is a *BatchError.
func (c *Client) Install(ctx context.Context, entities ...Entity) error {
	return c.each(ctx, Insert, entities)
}

// Modify changes entities that exist. It fails as Install does.
func (c *Client) Modify(ctx context.Context, entities ...Entity) error {
	return c.each(ctx, Modify, entities)
}

// Delete removes entities, of which only the keys count, and resets defaults. It fails as Install does.
func (c *Client) Delete(ctx context.Context, entities ...Entity) error {
	return c.each(ctx, Delete, entities)
}

func (c *Client) each(ctx context.Context, op Op, entities []Entity) error {
	changes := make([]Change, len(entities))
	for i, e := range entities {
		changes[i] = Change{op, e}
	}
	updates, err := c.info.updates(changes)
	if err != nil {
		return err
	}
	return c.write(ctx, changes, updates)
}

// Check reports the first entity that does not suit the P4Info, without a switch.
func (i *Info) Check(entities ...Entity) error {
	e := encoder{info: i}
	for _, x := range entities {
		if _, err := e.entity(x, false); err != nil {
			return err
		}
	}
	return nil
}

func (i *Info) updates(changes []Change) ([]*p4v1.Update, error) {
	e := encoder{info: i}
	list, updates := make([]*p4v1.Update, len(changes)), make([]p4v1.Update, len(changes))
	for n, change := range changes {
		m, err := e.entity(change.Entity, change.Op == Delete)
		if err != nil {
			return nil, err
		}
		u := &updates[n]
		u.Type, u.Entity, list[n] = p4v1.Update_Type(change.Op), m, u
		if m.GetTableEntry().GetIsDefaultAction() {
			u.Type = p4v1.Update_MODIFY
		}
	}
	return list, nil
}

// write sends updates, which encode changes, and stops after the first batch with a failure.
func (c *Client) write(ctx context.Context, changes []Change, updates []*p4v1.Update) error {
	for batch := range slices.Chunk(updates, batchSize) {
		if err := c.conn.Write(ctx, &p4v1.WriteRequest{DeviceId: c.device, Updates: batch}); err != nil {
			return writeFailure(changes[:len(batch)], err)
		}
		changes = changes[len(batch):]
	}
	return nil
}

func writeFailure(changes []Change, err error) error {
	var failed []*Error
	if results := outcomes(err); len(results) == len(changes) {
		for i, r := range results {
			if code := codes.Code(r.GetCanonicalCode()); code != codes.OK {
				failed = append(failed, &Error{changes[i].Op.String(), changes[i].Entity, code, r.GetMessage()})
			}
		}
	}
	if len(failed) > 0 {
		return &BatchError{failed}
	}
	op := changes[0].String()
	if len(changes) > 1 {
		op += fmt.Sprintf(" and %d more", len(changes)-1)
	}
	return failure(op, err)
}
