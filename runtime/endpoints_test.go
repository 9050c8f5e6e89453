package runtime_test

import (
	"errors"
	"testing"

	"github.com/sluice/sluice/runtime"
)

func TestEndpointChangesReachOtherNodes(t *testing.T) {
	t.Parallel()
	s, ctx := newRedisFixture(t), t.Context()
	writer, reader := s.openNode(runtime.Config{}), s.openNode(runtime.Config{})
	s.expectError(errorOf(writer.rt.Endpoints().Put(ctx, "api", runtime.Endpoint{Channel: "orders"})), runtime.ErrChannelNotFound, "orders")
	s.must(errorOf(writer.rt.Channels().Put(ctx, "orders", runtime.Settings{})))
	created, err := writer.rt.Endpoints().IfMatch("").Put(ctx, "api", runtime.Endpoint{Channel: "orders", Auth: runtime.AuthNone})
	s.must(err)
	found, err := reader.rt.Endpoints().Find(ctx, "api")
	s.must(err)
	expectEqual(t, "auth", found.Auth, runtime.AuthNone)

	s.must(errorOf(writer.rt.Endpoints().IfMatch(created.Revision).Put(ctx, "api", runtime.Endpoint{Channel: "orders"})))
	s.waitUntil("the other node requires a token", func() bool {
		found, err := reader.rt.Endpoints().Find(ctx, "api")
		return err == nil && found.Auth == runtime.AuthToken
	})
	s.expectError(reader.rt.Endpoints().IfMatch(created.Revision).Delete(ctx, "api"), runtime.ErrPreconditionFailed, "modified")
	s.must(writer.rt.Endpoints().Delete(ctx, "api"))
	s.waitUntil("the other node has no endpoint", func() bool { return errors.Is(errorOf(reader.rt.Endpoints().Find(ctx, "api")), runtime.ErrNotFound) })
}

func TestBackupIncludesEndpoints(t *testing.T) {
	t.Parallel()
	source, destination, ctx := newDiskFixture(t), newRedisFixture(t), t.Context()
	node := source.openNode(runtime.Config{})
	acme := node.putAcmeTenant(runtime.Caps{})
	source.must(errorOf(acme.rt.Channels().Put(ctx, "orders", runtime.Settings{})))
	expected, err := acme.rt.Endpoints().Put(ctx, "api", runtime.Endpoint{Channel: "orders", CORS: []string{"*"}})
	source.must(err)
	node.closeNow()
	copyByBackup(source, destination)
	restored, err := destination.openNode(runtime.Config{}).rt.Tenant("acme").Endpoints().Get(ctx, "api")
	source.must(err)
	expectEqual(t, "revision", restored.Revision, expected.Revision)
	expectEqual(t, "path", restored.Path, "/endpoints/acme/api")
}

func TestDeletingTenantDeletesItsEndpoints(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		node, ctx := s.openNode(runtime.Config{}), s.Context()
		acme := node.putAcmeTenant(runtime.Caps{})
		s.must(errorOf(acme.rt.Channels().Put(ctx, "orders", runtime.Settings{})))
		s.must(errorOf(acme.rt.Endpoints().Put(ctx, "api", runtime.Endpoint{Channel: "orders"})))
		s.must(node.rt.Tenants().Delete(ctx, "acme", true))
		s.expectError(errorOf(node.rt.Tenant("acme").Endpoints().Find(ctx, "api")), runtime.ErrNotFound, "")
		s.waitUntil("the name is free", func() bool { return errorOf(node.rt.Tenants().Put(ctx, "acme", runtime.Caps{})) == nil })
		s.expectError(errorOf(node.rt.Tenant("acme").Endpoints().Find(ctx, "api")), runtime.ErrNotFound, "no endpoint")
	})
}
