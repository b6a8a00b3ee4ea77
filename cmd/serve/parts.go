package serve

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"errors"

	"msd"
	"msd/runtime/study"
)

// These commands spread a fit or a study over engines. What passes between those are messages, which a client only carries.

// spreading is their part of a request.
type spreading struct {
	Names      []string `json:"names"`       // of the parts
	Part       int      `json:"part"`        // or share, from 0
	Shares     int      `json:"shares"`      // of a study
	Requests   [][]byte `json:"requests"`    // the first, or those that a handle lacks
	Answers    [][]byte `json:"answers"`     // of every part or share
	MayShuffle bool     `json:"may_shuffle"` // whether the client can deal the rows into new parts
}

func (c *call) split() (err error) {
	if err := c.openModel(); err != nil {
		return err
	}
	c.reply.Message, err = c.model.Split(c.ctx, c.Names, c.data.Request, c.options)
	return err
}

// openParts gives a handle to a copy of a fit in parts.
func (c *call) openParts() (err error) {
	if len(c.Requests) != 1 {
		return errors.New("give the first request of a fit in parts, and no other")
	}
	if c.parts, err = msd.OpenParts(c.Requests[0], c.language.spell, c.plugins...); err == nil {
		c.keep()
	}
	return err
}

// catchUp opens the handle of a fit in parts, and adds any requests.
func (c *call) catchUp() error {
	err := c.open()
	if err == nil && c.parts == nil {
		return errors.New("the request has no handle of a fit in parts")
	}
	for _, request := range c.Requests {
		err = cmp.Or(err, c.parts.Add(request))
	}
	return err
}

func (c *call) sum() (err error) {
	if err := c.catchUp(); err != nil {
		return err
	}
	c.reply.Message, err = c.parts.Sum(c.ctx, c.Part, c.data)
	return err
}

func (c *call) merge() (err error) {
	if err := c.catchUp(); err != nil {
		return err
	}
	c.reply.Message, c.fit, err = c.parts.Merge(c.ctx, c.Answers)
	c.reply.Shuffle = c.MayShuffle && errors.Is(err, msd.ErrUnmixedParts)
	switch {
	case c.reply.Shuffle:
		return nil
	case c.fit == nil:
		return err
	}
	c.parts = nil
	return cmp.Or(c.showFit(), err)
}

func (c *call) studyShare() error {
	truth, design, err := c.openStudy()
	if err != nil {
		return err
	}
	share, err := c.model.StudyShare(c.ctx, truth, design, c.options, c.Part, c.Shares)
	if err != nil {
		return err
	}
	var message bytes.Buffer
	err = gob.NewEncoder(&message).Encode(share)
	c.reply.Message = message.Bytes()
	return err
}

func (c *call) mergeStudy() error {
	truth, design, err := c.openStudy()
	shares := make([]study.Share, len(c.Answers))
	for k, answer := range c.Answers {
		err = cmp.Or(err, gob.NewDecoder(bytes.NewReader(answer)).Decode(&shares[k]))
	}
	if err != nil {
		return err
	}
	return c.showStudy(c.model.MergeStudy(c.ctx, truth, design, c.options, shares))
}
