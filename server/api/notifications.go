package api

import (
	"encoding/json/jsontext"
	"time"

	"github.com/sluice/sluice/runtime/model"
)

// DefaultWaitTimeout applies to a wait without a timeout parameter.
const DefaultWaitTimeout = 30 * time.Second

// Notification is a model.Notification in JSON.
type Notification struct {
	ID         string         `json:"id"`
	Config     string         `json:"config"`
	Key        string         `json:"key"`
	Data       jsontext.Value `json:"data,omitzero"`
	DataBase64 []byte         `json:"dataBase64,omitempty"`
	Created    time.Time      `json:"created,omitzero"`
	Expires    time.Time      `json:"expires,omitzero"`
}

// NewNotification converts a notification.
func NewNotification(n model.Notification, encode Encoding) Notification {
	data := encode(n.Data, TypeJSON)
	return Notification{
		ID: n.ID, Config: n.Config, Key: n.Key, Data: data.Value, DataBase64: data.Base64,
		Created: n.Created.UTC(), Expires: n.Expires.UTC(),
	}
}

// ToRuntime reverses NewNotification. It requires that EncodeExact was used.
func (n Notification) ToRuntime() model.Notification {
	return model.Notification{ID: n.ID, Config: n.Config, Key: n.Key, Data: n.DataBase64, Created: n.Created, Expires: n.Expires}
}

// NewNotifications converts one page of notifications.
func NewNotifications(page model.Page[model.Notification], encode Encoding) List[Notification] {
	return newPage(page, func(n model.Notification) Notification { return NewNotification(n, encode) })
}

// NewWaiters converts one page of waiters.
func NewWaiters(page model.Page[model.Waiter]) List[model.Waiter] {
	return newPage(page, func(w model.Waiter) model.Waiter { return w })
}
