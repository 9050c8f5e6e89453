package notify

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/runtime/internal/catalog"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

func TestStoredNotificationsAreTakenInOrderPerKey(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.sendNotification("a", "1", model.NotifyOptions{})
		f.sendNotification("", "2", model.NotifyOptions{})
		f.sendNotification("a", "3", model.NotifyOptions{})
		f.expectNextData("a", "1", "3", timedOut)
		f.expectNextData("", "2", timedOut)
		f.ExpectDocuments(waiterQueue)
	})
}

func TestWaitersAndNotificationsAreMatchedInOrder(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		waitForFirst := f.startWait(f.Context(), "a", model.WaitOptions{})
		f.commitStagedNotification("a", "1")
		// Neither the second waiter nor the second notification may overtake the first, which no match task has delivered.
		waitForSecond := f.startWait(f.Context(), "a", model.WaitOptions{})
		waitForThird := f.startWait(f.Context(), "a", model.WaitOptions{})
		f.commitStagedNotification("a", "2")
		f.sendNotification("a", "3", model.NotifyOptions{})
		f.runTasks(storage.MatchTasks, f.notifier.RunMatchTask)
		f.ExpectEqual("data", []string{f.Must(waitForFirst()), f.Must(waitForSecond()), f.Must(waitForThird())}, []string{"1", "2", "3"})
	})
}

func TestBroadcastReachesEveryEarlierWaiterAcrossPages(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		// With this size, each commit has three copies.
		data := strconv.Quote(strings.Repeat("x", int(maxDataBytes)-2))
		var waits []func() (string, error)
		for range 7 {
			waits = append(waits, f.startWait(f.Context(), "a", model.WaitOptions{}))
		}
		f.sendNotification("a", data, model.NotifyOptions{All: true})
		time.Sleep(time.Second)
		waitForLater := f.startWait(f.Context(), "a", model.WaitOptions{})
		f.runTasks(storage.MatchTasks, f.notifier.RunMatchTask)
		for _, waitForData := range waits {
			f.ExpectEqual("data length of an earlier waiter", len(f.Must(waitForData())), len(data))
		}
		f.ExpectEqual("data length of the later waiter", len(f.Must(waitForLater())), len(timedOut))
	})
}

func TestWaiterPrecedesKeyReceiverWhichPrecedesConfigReceiver(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.PutChannel("any-key", model.Settings{Receive: model.Receive{Config: configName}})
		f.PutChannel("key-a", model.Settings{Receive: model.Receive{Config: configName, Key: "a"}})
		waitForData := f.startWait(f.Context(), "a", model.WaitOptions{})
		f.sendNotification("a", "1", model.NotifyOptions{})
		f.sendNotification("a", "2", model.NotifyOptions{})
		f.sendNotification("b", "3", model.NotifyOptions{})
		f.ExpectEqual("data of the waiter", f.Must(waitForData()), "1")
		f.ExpectDocuments(storage.QueueWork.Of("key-a"), "2")
		f.ExpectDocuments(storage.QueueWork.Of("any-key"), "3")
	})
}

func TestNewReceiverOnAnotherNodeGetsStoredNotifications(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.sendNotification("a", "1", model.NotifyOptions{})
		f.sendNotification("b", "2", model.NotifyOptions{})
		otherNode := f.Must(catalog.Open(f.Context(), f.Catalog.Config))
		f.Must(otherNode.Put(f.Context(), "receiver", model.Settings{Receive: model.Receive{Config: configName}}, nil))
		f.runTasks(storage.MatchTasks, f.notifier.RunMatchTask)
		f.ExpectDocuments(storage.QueueWork.Of("receiver"), "1", "2")
		f.ExpectDocuments(pendingQueue)
	})
}

func TestNotificationStaysPendingWhileReceiverIsFull(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.PutChannel("receiver", model.Settings{MaxDepth: 1, Receive: model.Receive{Config: configName}})
		f.sendNotification("a", "1", model.NotifyOptions{})
		f.sendNotification("a", "2", model.NotifyOptions{})
		f.ExpectDocuments(storage.QueueWork.Of("receiver"), "1")
		f.ExpectDocuments(pendingQueue, "2")
	})
}
