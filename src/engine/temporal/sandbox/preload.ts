// The SDK maps a stack trace through the source map for every promise in the sandbox. That is most of its
// work there, and no code of the user's would ever be in one. Later than this, `Error` is frozen.
Error.stackTraceLimit = 0;
