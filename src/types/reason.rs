use std::fmt;

/// Why a request was refused.
///
/// It is sent as `X-Shed-Reason`, and is an extension on the response for outer middleware. A
/// response that carries one was made before the handler started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reason {
    /// A fixed limit without a queue, or the adaptive limit's ceiling, is full.
    ConcurrencyLimit,
    /// The wait queue is full, and its policy dropped this request.
    QueueFull,
    /// The request waited too long in the queue.
    QueueTimeout,
    /// The request's cost is more than the whole of a fixed limit, so a retry would not help.
    TooLarge,
    /// The inner service is not ready.
    NotReady,
    /// The async runtime has a standing backlog.
    RuntimeDelay,
    /// CPU use is over its threshold.
    CpuSaturation,
    /// Memory use is over its threshold.
    MemoryPressure,
    /// A gauge is over its threshold.
    QueueDepth,
    /// The request fell outside the ramp's current share.
    SlowStart,
    /// The request is optional and the service is under pressure.
    LowPriority,
    /// The caller's deadline has passed.
    DeadlineExceeded,
    /// The service is finishing its work in order to stop.
    Draining,
    /// A [`ClientLayer`](crate::ClientLayer) did not send the request, since its destination is refusing many.
    Throttled,
    /// A named gauge or your own gate. Use ASCII letters, digits, `_`, `-` and `.`: any other
    /// name is sent as `custom`.
    Custom(&'static str),
}

impl Reason {
    /// The value of `X-Shed-Reason`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::ConcurrencyLimit => "concurrency_limit",
            Self::QueueFull => "queue_full",
            Self::QueueTimeout => "queue_timeout",
            Self::TooLarge => "too_large",
            Self::NotReady => "not_ready",
            Self::RuntimeDelay => "runtime_delay",
            Self::CpuSaturation => "cpu_saturation",
            Self::MemoryPressure => "memory_pressure",
            Self::QueueDepth => "queue_depth",
            Self::SlowStart => "slow_start",
            Self::LowPriority => "low_priority",
            Self::DeadlineExceeded => "deadline_exceeded",
            Self::Draining => "draining",
            Self::Throttled => "throttled",
            Self::Custom(name) if is_plain(name) => name,
            Self::Custom(_) => "custom",
        }
    }

    /// The least `Retry-After` in seconds: about how long the cause takes to pass, if it does.
    pub(crate) fn retry_after(self) -> Option<u32> {
        Some(match self {
            Self::TooLarge => return None,
            Self::DeadlineExceeded => 1,
            Self::CpuSaturation | Self::MemoryPressure | Self::LowPriority => 10,
            Self::QueueDepth | Self::SlowStart | Self::Custom(_) => 30,
            Self::ConcurrencyLimit | Self::QueueFull | Self::QueueTimeout => 5,
            Self::NotReady | Self::RuntimeDelay | Self::Draining | Self::Throttled => 5,
        })
    }
}

fn is_plain(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(is_plain_byte)
}

pub(crate) fn is_plain_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-.".contains(&byte)
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl std::error::Error for Reason {}
