import fc from 'fast-check';
import { chart, effect, fanOut, StepError, workflow } from 'keelson';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { describeInBrowser } from '../support/browser.ts';
import { taking } from './fixtures/desk.ts';
import { cases, withoutBlanks } from './fixtures/schemas.ts';
import { expectUsable, loseReply, NEW_YORK, openPage, testEngine, testServer } from './harness.ts';

describeInBrowser("the studio's forms", (browser) => {
  async function openForm(input) {
    const engine = await testEngine([taking(input)]);
    const server = await testServer(engine);
    const studio = await openPage(browser(), server.url, 'workflows/intake/start', { device: NEW_YORK });
    const field = (label) => studio.page.getByLabel(new RegExp(`^${label}( optional)?( JSON)?$`));
    /** Starts the run, and gives the input as it left the page. */
    const start = async () => {
      const sent = studio.page.waitForRequest((request) => request.method() === 'POST');
      await studio.button('Start').click();
      await studio.page.waitForURL('**/#/runs/*');
      return (await sent).postDataJSON().input;
    };
    return { ...studio, engine, server, field, start };
  }

  test('send what they show, for generated schemas', async () => {
    const samples = fc.sample(cases, { seed: 21, numRuns: 25 });
    const each = (part) => Object.fromEntries(samples.map((sample, index) => [`case${index}`, sample[part]]));
    const { page, problems, button, field, start } = await openForm(z.object(each('schema')));
    await button('Edit as JSON').click();
    await field('Input').fill(JSON.stringify(each('value')));
    await button('Edit as a form').click();
    await button('Edit as JSON').click();
    expect(JSON.parse(await field('Input').inputValue())).toEqual(each('value'));
    await button('Edit as a form').click();

    // Each control reports what it shows, as if that had just been typed. Choosing a union's arm would empty it.
    const retyped = await page.locator('form').evaluate(async (form) => {
      const controls = form.querySelectorAll('input[type=text], textarea, select:not(:has(~ .arm))');
      for (const control of controls) {
        control.dispatchEvent(new Event('input'));
        await Promise.resolve();
      }
      return controls.length;
    });
    expect(retyped).toBeGreaterThan(40);
    await page.route('**/intake/runs', (route) => route.fulfill({ json: { id: 'none' } }));
    expect(problems).toEqual([]);
    expect(withoutBlanks(await start())).toEqual(withoutBlanks(each('value')));
  });

  test('refuse what they cannot read, and send a cleared field and an optional object as they show', async () => {
    const { page, engine, button, field, start } = await openForm(
      z.object({
        day: z.iso.date().optional(),
        amount: z.number(),
        copies: z.number().default(3),
        memo: z.string().default('Thanks'),
        address: z.object({ city: z.string().default('Leeds') }).optional(),
      }),
    );
    expect(await field('City').count()).toBe(0);
    await button('Add address').click();
    await field('Amount').fill('9.800');
    await field('Copies').fill('');
    await field('Memo').fill('');
    for (const [text, problem] of [
      ['02/29/2026', 'Write the day as year-month-day'],
      ['2026-02-29', 'There is no such day.'],
    ]) {
      await field('Day').fill(text);
      await button('Start').click();
      await page.getByText(problem).waitFor();
    }
    await page.getByText('Write 9800 or 9.8.').waitFor();
    await page.getByText('Fill this in.').waitFor();
    await expectUsable(page);
    expect((await engine.runs()).items).toEqual([]);

    await page.locator('input[type=date]').fill('2026-02-28');
    await field('Amount').fill('9800');
    await field('Copies').fill('1');
    expect(await page.locator('.problem:not(:empty)').count()).toBe(0);
    expect(await start()).toEqual({
      day: '2026-02-28',
      amount: 9800,
      copies: 1,
      memo: '',
      address: { city: 'Leeds' },
    });
  });

  test('lose nothing between JSON and the form, and keep a time while another row is edited', async () => {
    const { page, button, field, start } = await openForm(
      z.object({ count: z.number(), rows: z.array(z.object({ name: z.string(), at: z.date() })) }),
    );
    await field('Count').fill('12 or so');
    await button('Edit as JSON').click();
    await page.getByText('Enter a number').waitFor();
    await field('Count').fill('');
    await button('Edit as JSON').click();
    // Both are 01:30 in New York.
    const rows = ['2026-11-01T05:30:00.000Z', '2026-11-01T06:30:00.123456Z'].map((at) => ({ name: 'A', at }));
    await field('Input').fill(JSON.stringify({ count: 2, rows, note: 'Keep me' }));
    await button('Edit as a form').click();
    await page.getByText('The form has no place for note').waitFor();
    await field('Input').fill(JSON.stringify({ count: 2, rows }));
    await button('Edit as a form').click();
    expect(await field('At').first().inputValue()).toBe('2026-11-01 01:30 -04:00');
    await field('Name').first().fill('B');
    expect(await start()).toEqual({ count: 2, rows: [{ ...rows[0], name: 'B' }, rows[1]] });
  });

  test('keep a choice and a union’s arm when the schema is reordered, and refuse a choice that is gone', async () => {
    const card = z.object({ by: z.literal('card'), holder: z.string(), last4: z.string() });
    const bank = z.object({ by: z.literal('bank'), holder: z.string(), iban: z.string() });
    const input = (speeds, arms) =>
      z.object({ speed: z.enum(speeds), method: z.discriminatedUnion('by', arms) });
    const { page, server, button, field, start } = await openForm(
      input(['slow', 'fast', 'now'], [card, bank]),
    );
    await field('Speed').selectOption('now');
    await field('Method').selectOption('Card');
    await field('Holder').fill('Ann');
    await field('Method').selectOption('Bank');
    await field('IBAN').fill('XX00');
    await expectUsable(page);

    server.swap(await testEngine([taking(input(['slow', 'fast'], [card, bank]))]));
    await page.getByText('now (no longer offered)').waitFor({ state: 'attached' });
    await button('Start').click();
    await page.getByText('This is no longer offered.').waitFor();
    await field('Speed').selectOption('slow');
    server.swap(await testEngine([taking(input(['soon', 'fast', 'slow'], [bank, card]))]));
    await page.getByText('soon').waitFor({ state: 'attached' });
    expect(await page.locator('option:checked').allTextContents()).toEqual(['slow', 'Bank']);
    expect(await start()).toEqual({ speed: 'slow', method: { by: 'bank', holder: 'Ann', iban: 'XX00' } });
  });

  test('outlast a change of tab, a reload and a lost reply, and start once', async () => {
    const { page, engine, button, link, field, start } = await openForm(z.object({ payee: z.string() }));
    const runs = async () => (await engine.runs()).items.length;
    await field('Payee').fill('Harbour');
    await link('Step by hand').click();
    await link('Start a run').click();
    await loseReply(page, '**/intake/runs');
    await button('Start').click();
    await page.getByText('No answer came to your last start').waitFor();
    await page.reload();
    await page.getByText('No answer came to your last start').waitFor();
    expect(await start()).toEqual({ payee: 'Harbour' });
    expect(await runs()).toBe(1);

    await page.goBack();
    expect(await field('Payee').inputValue()).toBe('');
    await loseReply(page, '**/intake/runs');
    await button('Start').click();
    await page.getByText('No answer came to your last start').waitFor();
    await field('Payee').fill('Brightside');
    await button('Start').click();
    await link('See that run').waitFor();
    expect(await runs()).toBe(2);
    await button('Allow a second start').click();
    await start();
    expect(await runs()).toBe(3);
  });

  test('send the event that was picked, once, when its reply is lost', async () => {
    const events = { NOTE: z.object({ text: z.string() }), PAID: z.object({ amount: z.number() }) };
    const machine = chart({ input: z.object({}), events, actors: {} }).createMachine({
      initial: 'open',
      states: { open: { on: { PAID: 'open', NOTE: 'closed' } }, closed: { type: 'final' } },
    });
    const engine = await testEngine([workflow({ name: 'tab', machine })]);
    const { id } = await engine.start('tab', {});
    const { page, button } = await openPage(browser(), (await testServer(engine)).url, `runs/${id}`);
    await button('Send an event').click();
    await page.getByRole('combobox').selectOption('NOTE');
    await page.getByRole('combobox').selectOption('PAID');
    await page.getByLabel('Amount').fill('40');
    await loseReply(page, '**/events');
    await button('Send').click();
    await page.getByText('No answer came to your last event').waitFor();
    await button('Go back').click();
    await button('Send an event').click();
    await page.getByRole('combobox').selectOption('PAID');
    await button('Send').click();
    await page.getByRole('dialog').waitFor({ state: 'detached' });
    const received = (await engine.log(id)).filter(({ type }) => type === 'event.received');
    expect(received).toMatchObject([{ event: { type: 'PAID', amount: 40 } }]);
  });

  test('settle one item of a fan-out, by its input and with its own form', async () => {
    const Payment = z.object({ payee: z.string(), amount: z.number() });
    const pay = effect({
      input: Payment,
      output: z.object({ receipt: z.string() }),
      run({ payee }) {
        if (payee === 'Harbour') throw new StepError('The line dropped', { uncertain: true });
        return { receipt: 'R-1' };
      },
    });
    const machine = chart({
      input: z.object({ payments: z.array(Payment) }),
      actors: { payAll: fanOut({ each: pay, max: 10 }) },
    });
    const states = {
      paying: { invoke: { src: 'payAll', input: ({ context }) => context.payments, onDone: 'paid' } },
      paid: { type: 'final' },
    };
    const engine = await testEngine([
      workflow({ name: 'batch', machine: machine.createMachine({ initial: 'paying', states }) }),
    ]);
    const payments = ['Brightside', 'Harbour', 'Kite'].map((payee, index) => ({
      payee,
      amount: 1200 + index,
    }));
    const { id } = await engine.wait((await engine.start('batch', { payments })).id);
    const { page, button } = await openPage(browser(), (await testServer(engine)).url, `runs/${id}`, {
      phone: true,
    });

    await button('Settle').click();
    const dialog = page.getByRole('dialog', { name: /for item 1/ });
    expect(await dialog.innerText()).toMatch(/Harbour\s+Amount\s+1,201/);
    await page.getByLabel(/^Yes/).check();
    await page.getByLabel('Receipt').fill('R-2');
    await expectUsable(page);
    await dialog.getByRole('button', { name: 'Settle' }).click();
    await dialog.waitFor({ state: 'detached' });
    const finished = (await engine.log(id)).find(
      ({ type, item }) => type === 'step.finished' && item?.[0] === 1,
    );
    expect(finished.output).toEqual({ receipt: 'R-2' });
  });
});
