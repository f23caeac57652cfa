//! A transport that notifies a tool when its response has been flushed.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};

use rmcp::RoleServer;
use rmcp::model::{JsonRpcMessage, RequestId};
use rmcp::service::{RequestContext, RxJsonRpcMessage, TxJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::io::{Stdin, Stdout};

/// Receives one message when the response has been written and flushed. Disconnects if the response will not be sent.
pub type FlushSignal = mpsc::Receiver<()>;

#[derive(Clone, Default)]
pub struct FlushNotifier(Arc<Mutex<HashMap<RequestId, mpsc::Sender<()>>>>);

impl FlushNotifier {
    pub fn create_transport(&self) -> StdioTransport {
        StdioTransport {
            inner: AsyncRwTransport::new(tokio::io::stdin(), tokio::io::stdout()),
            flush_notifier: self.clone(),
        }
    }

    pub fn subscribe(&self, request: &RequestContext<RoleServer>) -> FlushSignal {
        let (sender, receiver) = mpsc::channel();
        self.lock_senders().insert(request.id.clone(), sender);
        // The token is cancelled when the request ends. By then `send` has removed the entry of a response that is
        // being sent, since the runtime is single-threaded. The response to a cancelled request is never sent.
        let (notifier, id, cancellation) = (self.clone(), request.id.clone(), request.ct.clone());
        tokio::spawn(async move {
            cancellation.cancelled().await;
            notifier.lock_senders().remove(&id);
        });
        receiver
    }

    pub fn cancel_all(&self) {
        self.lock_senders().clear();
    }

    fn lock_senders(&self) -> MutexGuard<'_, HashMap<RequestId, mpsc::Sender<()>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct StdioTransport {
    inner: AsyncRwTransport<RoleServer, Stdin, Stdout>,
    flush_notifier: FlushNotifier,
}

impl Transport<RoleServer> for StdioTransport {
    type Error = io::Error;

    fn send(&mut self, message: TxJsonRpcMessage<RoleServer>) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let flush_sender = match &message {
            JsonRpcMessage::Response(response) => self.flush_notifier.lock_senders().remove(&response.id),
            _ => None,
        };
        let send_future = self.inner.send(message);
        async move {
            send_future.await?;
            // Ignore a dropped receiver, since most tools do not wait for the flush.
            let _ = flush_sender.map(|sender| sender.send(()));
            Ok(())
        }
    }

    fn receive(&mut self) -> impl Future<Output = Option<RxJsonRpcMessage<RoleServer>>> + Send {
        self.inner.receive()
    }

    fn close(&mut self) -> impl Future<Output = io::Result<()>> + Send {
        self.inner.close()
    }
}
