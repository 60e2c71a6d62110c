import {
  createCipheriv,
  createDecipheriv,
  createSecretKey,
  hkdfSync,
  type KeyObject,
  randomBytes,
} from 'node:crypto';
import { KeelsonError } from './errors.ts';

/*
 * An encrypted text is the mark, the key's id, a salt, and then in base64 a random nonce, the AES-256-GCM ciphertext and
 * its tag. Random nonces are safe for 2^32 messages under one key, which a busy database passes in weeks. So messages are
 * encrypted under a key that HKDF derives from the salt, and the salt changes long before that. Stored data depends on all this.
 */

/** Keys are 32 bytes in base64. The first encrypts, and all decrypt. */
export type Encryption = { readonly keys: readonly string[] };

/** Neither JSON nor escaped text begins with this. */
const MARK = '\\!';
const ALGORITHM = 'aes-256-gcm';
const KEY_BYTES = 32;
const ID_BYTES = 9;
const SALT_BYTES = 18;
const NONCE_BYTES = 12;
const TAG_BYTES = 16;
const ID_END = MARK.length + (ID_BYTES / 3) * 4;
const HEAD = ID_END + (SALT_BYTES / 3) * 4;
const MESSAGES_PER_SALT = 2 ** 24;
const NONCES_AT_ONCE = 256;
const MAX_DERIVED = 1000;

function derive(key: Buffer, salt: string, purpose: string, bytes: number): Buffer {
  return Buffer.from(hkdfSync('sha256', key, salt, `keelson ${purpose}`, bytes));
}

/** Encrypts and decrypts text. With no keys it leaves text as it is, and it always reads text that was never encrypted. */
export class Cipher {
  /** The ids of its keys, which tell nothing about them. */
  readonly ids: readonly string[];
  /** What all that it encrypts begins with. */
  readonly prefix: string;
  readonly #keys: ReadonlyMap<string, Buffer>;
  readonly #derived = new Map<string, KeyObject>();
  #head = '';
  #messages = MESSAGES_PER_SALT;
  #nonces = Buffer.alloc(0);

  constructor(encryption?: Encryption) {
    const keys = encryption ? checkKeys(encryption) : [];
    this.#keys = new Map(keys.map((key) => [derive(key, '', 'key id', ID_BYTES).toString('base64url'), key]));
    this.ids = [...this.#keys.keys()];
    this.prefix = MARK + (this.ids[0] ?? '');
  }

  /** `place` says where the text is stored. It is authenticated, so the text cannot be moved to another. */
  encrypt(text: string, place: string): string {
    if (this.ids.length === 0) return text;
    const sealed = this.#seal(Buffer.from(text), place);
    return this.#head + sealed.toString('base64');
  }

  /** Throws `wrong_key`, or `run_corrupt` if the text was changed. */
  decrypt(text: string, place: string): string {
    if (!text.startsWith(MARK)) return text;
    return this.#open(text.slice(0, HEAD), Buffer.from(text.slice(HEAD), 'base64'), place).toString();
  }

  /** As `encrypt`, without the base64. It needs a key. */
  encryptBytes(bytes: Uint8Array, place: string): Buffer {
    const sealed = this.#seal(bytes, place);
    return Buffer.concat([Buffer.from(this.#head), sealed]);
  }

  decryptBytes(bytes: Uint8Array, place: string): Buffer {
    return this.#open(Buffer.from(bytes.subarray(0, HEAD)).toString(), bytes.subarray(HEAD), place);
  }

  #seal(plain: Uint8Array, place: string): Buffer {
    if (this.#messages++ >= MESSAGES_PER_SALT) {
      this.#head = this.prefix + randomBytes(SALT_BYTES).toString('base64url');
      this.#messages = 1;
    }
    if (this.#nonces.length === 0) this.#nonces = randomBytes(NONCE_BYTES * NONCES_AT_ONCE);
    const nonce = this.#nonces.subarray(0, NONCE_BYTES);
    this.#nonces = this.#nonces.subarray(NONCE_BYTES);
    const cipher = createCipheriv(ALGORITHM, this.#keyFor(this.#head, place), nonce).setAAD(
      Buffer.from(place),
    );
    return Buffer.concat([nonce, cipher.update(plain), cipher.final(), cipher.getAuthTag()]);
  }

  #open(head: string, sealed: Uint8Array, place: string): Buffer {
    const key = this.#keyFor(head, place);
    try {
      const decipher = createDecipheriv(ALGORITHM, key, sealed.subarray(0, NONCE_BYTES), {
        authTagLength: TAG_BYTES,
      });
      decipher.setAAD(Buffer.from(place)).setAuthTag(sealed.subarray(-TAG_BYTES));
      const plain = decipher.update(sealed.subarray(NONCE_BYTES, -TAG_BYTES));
      decipher.final();
      return plain;
    } catch (cause) {
      const message = `The encrypted ${place} was damaged or changed. Restore it from a backup.`;
      throw new KeelsonError('run_corrupt', message, { cause });
    }
  }

  /** The most bytes that `count` texts of this many bytes together take when they are stored. */
  storedBytes(bytes: number, count: number): number {
    if (this.ids.length === 0) return bytes;
    return Math.ceil(((bytes + count * (NONCE_BYTES + TAG_BYTES + 2)) * 4) / 3) + count * HEAD;
  }

  /** Throws unless it has every one of these keys. `what` is encrypted with them. */
  require(ids: readonly string[], what: string): void {
    const missing = ids.filter((id) => !this.#keys.has(id));
    if (missing.length === 0) return;
    const has = this.ids.length > 0 ? `only ${this.ids.join(', ')}` : 'no key';
    const message = `${what} is encrypted with the key whose id is ${missing.join(', ')}, and this process has ${has}. Nothing was changed. Add that key to KEELSON_KEYS, or to encryption.keys.`;
    throw new KeelsonError('wrong_key', message, { details: { missing } });
  }

  #keyFor(head: string, place: string): KeyObject {
    const known = this.#derived.get(head);
    if (known) return known;
    const id = head.slice(MARK.length, ID_END);
    this.require([id], `The ${place}`);
    const key = createSecretKey(derive(this.#keys.get(id) ?? Buffer.alloc(0), head, 'data', KEY_BYTES));
    if (this.#derived.size >= MAX_DERIVED) this.#derived.clear();
    this.#derived.set(head, key);
    return key;
  }
}

/** Goes by position and quotes nothing, because a mistyped key is nearly the key. */
function checkKeys(encryption: Encryption): Buffer[] {
  const refuse = (problem: string): never => {
    throw new KeelsonError('invalid_config', `${problem} Make one with: openssl rand -base64 32`);
  };
  const keys: unknown = encryption.keys;
  if (!Array.isArray(keys) || keys.length === 0)
    return refuse('encryption is { keys }, a list of one or more keys.');
  return keys.map((key: unknown, index) =>
    typeof key === 'string' && /^[\w+/-]{43}=?$/.test(key.trim())
      ? Buffer.from(key, 'base64')
      : refuse(`Key ${index + 1} in KEELSON_KEYS or encryption.keys is not 32 bytes in base64.`),
  );
}

/** Reads KEELSON_KEYS: keys with commas or white space between them. */
export function parseKeys(text = ''): Encryption | undefined {
  const keys = text.split(/[\s,]+/).filter(Boolean);
  return keys.length > 0 ? { keys } : undefined;
}
