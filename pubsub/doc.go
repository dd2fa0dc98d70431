// Package pubsub fans messages out from a [Publisher] to its subscribers, with no
// broker between them. A [Subscriber] chooses topics, may ask for the last value
// of each, and subscribes again after a break.
//
// A topic is a row of words with dots between them, such as "fx.EUR.USD". In a
// pattern, the word "*" stands for any one word, and a final ">" for one or more.
//
// These hold throughout:
//   - All subscribers of a publisher see its messages in one order, and each
//     message once, however many of their patterns match it.
//   - Nothing is lost in silence: what a subscriber misses is counted in
//     [Message.Dropped], or lies behind an error from [Subscriber.Recv].
//   - A subscriber has one window of messages on their way to it. The rest waits
//     in a bounded queue at the publisher, where the [Policy] can reach it.
//   - No lock is held across a call that waits for a peer.
//   - Only the spaces "spindle/pubsub" and "spindle/pubsub/ack" are used, and
//     only connections that the package dialled are closed.
package pubsub
