export type Shape =
  | 'box'
  | 'round'
  | 'ringed'
  | 'hexagon'
  | 'notched'
  | 'bowl'
  | 'slanted'
  | 'octagon'
  | 'barred';

/** How each kind of step is told apart, in the legend's order. Its icon and colour have its name. */
export const LOOKS = {
  code: { label: 'Code', shape: 'box' },
  model: { label: 'Model call', shape: 'round' },
  agent: { label: 'Agent', shape: 'ringed' },
  check: { label: 'Check', shape: 'hexagon' },
  judge: { label: 'Judge', shape: 'notched' },
  approval: { label: 'Person', shape: 'bowl' },
  effect: { label: 'Effect', shape: 'slanted' },
  irreversible: { label: 'Irreversible effect', shape: 'octagon' },
  child: { label: 'Workflow', shape: 'barred' },
} as const satisfies Record<string, { label: string; shape: Shape }>;

export type Look = keyof typeof LOOKS;

/** Light and dark, each as a line and the tint behind it. */
export const COLOURS: Readonly<Record<Look, readonly [string, string, string, string]>> = {
  code: ['#4b5a70', '#f6f8fb', '#a3b1c6', '#1b222d'],
  model: ['#6d3fd6', '#f5f1ff', '#b9a0ff', '#231c3b'],
  agent: ['#b0248f', '#fdf0fa', '#f291da', '#321a2e'],
  check: ['#14753c', '#edfaf1', '#62d38f', '#12281c'],
  judge: ['#0b7078', '#ebf9fa', '#56cfd8', '#10282b'],
  approval: ['#955800', '#fff7e6', '#f2bb55', '#2e2410'],
  effect: ['#1c64b8', '#eef6ff', '#7db9fa', '#13243a'],
  irreversible: ['#b93f0b', '#fff2ea', '#ff9d6b', '#341d12'],
  child: ['#4349b8', '#f3f4fe', '#a5abfa', '#1c1f3a'],
};

/** Strokes on a grid of 16. */
export const ICONS = {
  code: 'M5 4.5 1.5 8 5 11.5M11 4.5 14.5 8 11 11.5M9.2 3 6.8 13',
  model: 'M7 3Q7.6 8.4 13 9 7.6 9.6 7 15 6.4 9.6 1 9 6.4 8.4 7 3ZM13 1v4M11 3h4',
  agent:
    'M4.5 5h7a2 2 0 0 1 2 2v5a2 2 0 0 1-2 2h-7a2 2 0 0 1-2-2V7a2 2 0 0 1 2-2ZM8 5V2H6M6 8.5v2M10 8.5v2M.5 9.5h2M13.5 9.5h2',
  check: 'M8 1.5 13.5 3.5V8c0 3.2-2.3 5.4-5.5 6.5C4.8 13.4 2.5 11.2 2.5 8V3.5ZM5.5 8l1.8 1.8L10.7 6',
  judge: 'M8 2v12M5 14h6M3 4h10M3 4 .8 9.5a2.5 2.5 0 0 0 4.4 0ZM13 4l-2.2 5.5a2.5 2.5 0 0 0 4.4 0Z',
  approval: 'M8 2a2.8 2.8 0 1 1 0 5.6A2.8 2.8 0 0 1 8 2ZM2.5 14.5c0-3 2.4-4.5 5.5-4.5s5.5 1.5 5.5 4.5',
  effect: 'M9 1.5 3 9h4.5L7 14.5 13 7H8.5Z',
  irreversible: 'M8 1.8 15 14H1ZM8 6.3v3.5M8 11.9v.1',
  child: 'M2 2h5.5v4.5H2ZM8.5 9.5H14V14H8.5ZM4.8 6.5v5.3h3.7',
  many: 'M8 2l6.5 3.3L8 8.6 1.5 5.3ZM1.5 8.2 8 11.5l6.5-3.3M1.5 11.1 8 14.4l6.5-3.3',
  parallel: 'M5.5 2.5v11M10.5 2.5v11',
  final:
    'M8 1.5a6.5 6.5 0 1 1 0 13 6.5 6.5 0 0 1 0-13ZM8 5.5a2.5 2.5 0 1 1 0 5 2.5 2.5 0 0 1 0-5ZM8 7a1 1 0 1 1 0 2 1 1 0 0 1 0-2Z',
  failed: 'M8 1.5a6.5 6.5 0 1 1 0 13 6.5 6.5 0 0 1 0-13ZM5.7 5.7l4.6 4.6M10.3 5.7l-4.6 4.6',
  incomplete: 'M8 1.5a6.5 6.5 0 1 1 0 13 6.5 6.5 0 0 1 0-13ZM5 8h6',
  closed: 'M6 4.5 9.5 8 6 11.5',
  opened: 'M4.5 6.5 8 10l3.5-3.5',
} as const;

export type Icon = keyof typeof ICONS;
