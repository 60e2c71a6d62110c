import { KeelsonError } from '../../core/errors.ts';

/** For the SDK's client. With neither key, it finds a profile or a federated identity itself. */
export type Settings = {
  readonly apiKey: string | null;
  readonly authToken: string | null;
  readonly baseURL: string | null;
};

/** Throws, with the fix, if no call could work. */
export function readSettings(options: { readonly apiKey?: string; readonly baseURL?: string }): Settings {
  const { env } = process;
  const given = options.apiKey !== undefined;
  const apiKey = (options.apiKey ?? env.ANTHROPIC_API_KEY)?.trim() || null;
  const authToken = (!given && !apiKey && env.ANTHROPIC_AUTH_TOKEN?.trim()) || null;
  const baseURL = (options.baseURL ?? env.ANTHROPIC_BASE_URL)?.trim() || null;
  const key = apiKey ?? authToken;
  const named = !given && (env.ANTHROPIC_PROFILE?.trim() || env.ANTHROPIC_FEDERATION_RULE_ID?.trim());
  if (!key && !named) {
    throw new KeelsonError(
      'missing_api_key',
      'A model step needs a key, and ANTHROPIC_API_KEY is not set. Set it, or run with --offline ' +
        '(offline: true in code), where each model step answers with its own offline function.',
    );
  }
  if (key && !/^[!-~]+$/.test(key)) {
    throw new KeelsonError(
      'invalid_config',
      'The API key holds a space, a line break or a character that no key has. Set ANTHROPIC_API_KEY again.',
    );
  }
  if (baseURL && !(/^https?:\/\//i.test(baseURL) && URL.canParse(baseURL))) {
    throw new KeelsonError(
      'invalid_config',
      'ANTHROPIC_BASE_URL (baseURL in code) is not a URL. It must start with https:// or http://.',
    );
  }
  return { apiKey, authToken, baseURL };
}
