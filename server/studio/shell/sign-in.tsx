import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { isRecord } from '../../../src/core/data.ts';
import { caller } from '../api/caller.ts';
import { api, type ApiError, request, storeToken, toApiError } from '../api/client.ts';
import { refresh } from '../api/connection.ts';
import { useTitle } from '../ui/page.tsx';
import { Brand } from './top-bar.tsx';

const UNKNOWN = 'That token is not known here. Check that you copied all of it.';

/** `refusal` is the 401. One that the host application wrote itself says nothing of tokens. */
export function SignIn({ refusal: { details } }: { refusal: ApiError }): VNode {
  const { tokens = false, authenticate = true } = isRecord(details) ? details : {};
  useTitle('Sign in');
  // They may have signed in in another tab.
  useEffect(() => {
    addEventListener('focus', refresh);
    return () => removeEventListener('focus', refresh);
  }, []);
  return (
    <div class="card stack sign-in">
      <Brand />
      <h1>Sign in</h1>
      {authenticate === true && (
        <>
          <p>Sign in to the application that this page belongs to, and then come back here.</p>
          <button type="button" class={tokens ? 'button large' : 'button primary large'} onClick={refresh}>
            I have signed in
          </button>
        </>
      )}
      {tokens === true && <TokenForm />}
    </div>
  );
}

function TokenForm(): VNode {
  const [token, setToken] = useState('');
  const [lasting, setLasting] = useState(false);
  const [problem, setProblem] = useState<string>();

  const signIn = async (secret: string): Promise<void> => {
    // No token has other characters, and a header could not carry them all.
    if (!/^[!-~]+$/.test(secret)) return setProblem(secret ? UNKNOWN : 'Paste your token first.');
    try {
      const response = await request(api(['me']), { headers: { Authorization: `Bearer ${secret}` } });
      storeToken(secret, lasting);
      caller.set(await response.json());
    } catch (thrown) {
      const { code, message } = toApiError(thrown);
      setProblem(code === 'unauthorized' ? UNKNOWN : message);
    }
  };

  return (
    <form
      class="stack"
      onSubmit={(event) => {
        event.preventDefault();
        void signIn(token.trim());
      }}
    >
      <div class="field">
        <label for="token">Access token</label>
        <p class="hint">Whoever runs this server can give you one.</p>
        <input
          id="token"
          type="password"
          autocomplete="current-password"
          value={token}
          aria-invalid={problem !== undefined}
          aria-describedby="token-problem"
          onInput={({ currentTarget }) => setToken(currentTarget.value)}
        />
        <p id="token-problem" class="problem" role="alert">
          {problem}
        </p>
      </div>
      <label class="tick-box">
        <input type="checkbox" checked={lasting} onChange={() => setLasting(!lasting)} />
        Stay signed in on this device
      </label>
      <button class="button primary large">Sign in</button>
    </form>
  );
}
