import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { caller } from '../api/caller.ts';
import { api, request, storeToken, toApiError } from '../api/client.ts';
import { useTitle } from '../ui/page.tsx';
import { Brand } from './top-bar.tsx';

const UNKNOWN = 'That token is not known here. Check that you copied all of it.';

export function SignIn(): VNode {
  const [token, setToken] = useState('');
  const [lasting, setLasting] = useState(false);
  const [problem, setProblem] = useState<string>();
  useTitle('Sign in');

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
      class="card stack sign-in"
      onSubmit={(event) => {
        event.preventDefault();
        void signIn(token.trim());
      }}
    >
      <Brand />
      <h1>Sign in</h1>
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
